-- The trigger functions of the tables terms and aliases.
CREATE FUNCTION nodegroup._keep_core_vocabulary() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A subscriber has a core of its own.
    IF TG_OP = 'INSERT' AND current_setting('session_replication_role') = 'replica' THEN
        RETURN NULL;
    END IF;
    RAISE 'the core rows of nodegroup.% cannot be changed', TG_TABLE_NAME
        USING ERRCODE = 'restrict_violation',
              HINT = 'Limit the statement to the site''s rows with WHERE NOT core.';
END $$;
COMMENT ON FUNCTION nodegroup._keep_core_vocabulary() IS 'internal: refuses changes to the core vocabulary';

-- Any subset of rows that pass these two checks passes too, so a restore may load in any order.
CREATE FUNCTION nodegroup._check_term() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('nodegroup.terms'::regclass::int, 0);
    NEW.name := lower(NEW.name);
    IF NEW.name IN ('name', 'metrics_age', 'num_proc') THEN
        RAISE '"%" has a fixed meaning in formulas', NEW.name USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF EXISTS (SELECT FROM nodegroup.aliases a WHERE a.name = NEW.name AND a.value IS NULL AND NOT a.core) THEN
        RAISE 'term "%" would be hidden by an alias', NEW.name
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Delete the alias first.';
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION nodegroup._check_term() IS 'internal: folds and checks the name of a site''s term';

CREATE FUNCTION nodegroup._fold_alias() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('nodegroup.terms'::regclass::int, 0);
    NEW.term := lower(NEW.term);
    IF NEW.value IS NULL THEN
        NEW.name := lower(NEW.name);
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION nodegroup._fold_alias() IS 'internal: folds the term names of a site''s alias';

CREATE FUNCTION nodegroup._check_alias() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    other record;
BEGIN
    IF NEW.value IS NULL AND NEW.name IN ('name', 'metrics_age', 'num_proc', 'slots') THEN
        RAISE '"%" has a fixed meaning in formulas', NEW.name USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF NEW.value IS NULL AND EXISTS (SELECT FROM nodegroup.terms t WHERE t.name = NEW.name) THEN
        RAISE 'alias "%" would hide the term of that name', NEW.name USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT * INTO other FROM nodegroup.aliases a
    WHERE a.value IS NULL AND a.name = NEW.term
       OR NEW.value IS NULL AND a.term = NEW.name
       OR a.term = NEW.term AND a.name <> a.value AND NEW.name <> NEW.value
          AND (a.name = NEW.value OR a.value = NEW.name)
    ORDER BY a.name LIMIT 1;
    IF FOUND THEN
        RAISE 'alias "%" would form a chain of aliases', NEW.name
            USING ERRCODE = 'invalid_parameter_value',
                  DETAIL = format('"%s" stands for %s.', other.name, concat_ws(' = ', other.term, other.value)),
                  HINT = 'Point every alias straight at the term or value that it means.';
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION nodegroup._check_alias() IS 'internal: refuses chains of aliases and hidden terms';

CREATE FUNCTION nodegroup._vocabulary_changed() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'vocabulary_changed';
COMMENT ON FUNCTION nodegroup._vocabulary_changed() IS 'internal: has every session reload the vocabulary';

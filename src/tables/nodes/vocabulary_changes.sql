CREATE FUNCTION nodegroup._keep_meanings() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'vocabulary_keep_meanings';
COMMENT ON FUNCTION nodegroup._keep_meanings() IS
    'internal: applies a new alias to the nodes, and refuses a change that would affect a booking';

-- Triggers fire in name order, and these must come after the checks.
CREATE TRIGGER zz_keep_meanings AFTER INSERT OR UPDATE OF name, kind OR DELETE ON nodegroup.terms
    FOR EACH ROW EXECUTE FUNCTION nodegroup._keep_meanings();
CREATE TRIGGER zz_keep_meanings AFTER INSERT OR UPDATE OF name, term, unit, value OR DELETE ON nodegroup.aliases
    FOR EACH ROW EXECUTE FUNCTION nodegroup._keep_meanings();

-- Each function that takes a hostlist also takes an array. PostgREST needs another name for that argument.

CREATE FUNCTION nodegroup.hostlist(names text[])
    RETURNS SETOF text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE ROWS 100
BEGIN ATOMIC
    SELECT nodegroup.hostlist(to_json(names)::text);
END;
COMMENT ON FUNCTION nodegroup.hostlist(text[]) IS 'the same for an array of hostlists';

CREATE FUNCTION nodegroup.set_available(names text[], available boolean, reason text DEFAULT NULL)
    RETURNS integer LANGUAGE sql
BEGIN ATOMIC
    SELECT nodegroup.set_available(to_json(names)::text, available, reason);
END;
COMMENT ON FUNCTION nodegroup.set_available(text[], boolean, text) IS 'the same for an array of names or hostlists';

CREATE FUNCTION nodegroup.maintenance(names text[], during tstzrange, reason text DEFAULT NULL)
    RETURNS bigint LANGUAGE sql
BEGIN ATOMIC
    SELECT nodegroup.maintenance(to_json(names)::text, during, reason);
END;
COMMENT ON FUNCTION nodegroup.maintenance(text[], tstzrange, text) IS 'the same for an array of names or hostlists';

CREATE FUNCTION nodegroup.release_nodes(reservation bigint, names text[], during tstzrange DEFAULT NULL)
    RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT nodegroup.release_nodes(reservation, to_json(names)::text, during);
END;
COMMENT ON FUNCTION nodegroup.release_nodes(bigint, text[], tstzrange) IS 'the same for an array of names or hostlists';

CREATE FUNCTION nodegroup.replace_nodes(reservation bigint, names text[], since timestamptz DEFAULT NULL)
    RETURNS SETOF nodegroup.placement LANGUAGE sql ROWS 16
BEGIN ATOMIC
    SELECT nodegroup.replace_nodes(reservation, to_json(names)::text, since);
END;
COMMENT ON FUNCTION nodegroup.replace_nodes(bigint, text[], timestamptz) IS 'the same for an array of names or hostlists';

CREATE FUNCTION nodegroup.node_ready(names text[])
    RETURNS integer LANGUAGE sql
BEGIN ATOMIC
    SELECT nodegroup.node_ready(to_json(names)::text);
END;
COMMENT ON FUNCTION nodegroup.node_ready(text[]) IS 'the same for an array of names or hostlists';

CREATE FUNCTION nodegroup.set_devices(term text, names text[], devices jsonb DEFAULT NULL)
    RETURNS integer LANGUAGE sql
BEGIN ATOMIC
    SELECT nodegroup.set_devices(term, to_json(names)::text, devices);
END;
COMMENT ON FUNCTION nodegroup.set_devices(text, text[], jsonb) IS 'the same for an array of names or hostlists';

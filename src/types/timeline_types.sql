CREATE TYPE nodegroup.timeline;

CREATE FUNCTION nodegroup._timeline_in(input cstring) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_in(cstring) IS 'text input of timeline';

CREATE FUNCTION nodegroup._timeline_out(t nodegroup.timeline) RETURNS cstring
AS 'MODULE_PATHNAME', 'ng_timeline_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_out(nodegroup.timeline) IS 'text output of timeline';

CREATE FUNCTION nodegroup._timeline_recv(message internal) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_recv(internal) IS 'binary input of timeline';

CREATE FUNCTION nodegroup._timeline_send(t nodegroup.timeline) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_timeline_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_send(nodegroup.timeline) IS 'binary output of timeline';

-- Not compressed, so that a look-up can fetch one page of a large value.
CREATE TYPE nodegroup.timeline (
    INPUT = nodegroup._timeline_in, OUTPUT = nodegroup._timeline_out,
    RECEIVE = nodegroup._timeline_recv, SEND = nodegroup._timeline_send,
    INTERNALLENGTH = VARIABLE, STORAGE = external, CATEGORY = 'l', PREFERRED = true
);
COMMENT ON TYPE nodegroup.timeline IS
    'a step function from time to resources, zero where nothing was added';

CREATE TYPE nodegroup.periodic_timeline;

CREATE FUNCTION nodegroup._periodic_timeline_in(input cstring) RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_in(cstring) IS 'text input of periodic_timeline';

CREATE FUNCTION nodegroup._periodic_timeline_out(t nodegroup.periodic_timeline) RETURNS cstring
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_out(nodegroup.periodic_timeline) IS
    'text output of periodic_timeline';

CREATE FUNCTION nodegroup._periodic_timeline_recv(message internal)
RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_recv(internal) IS
    'binary input of periodic_timeline';

CREATE FUNCTION nodegroup._periodic_timeline_send(t nodegroup.periodic_timeline) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_send(nodegroup.periodic_timeline) IS
    'binary output of periodic_timeline';

CREATE TYPE nodegroup.periodic_timeline (
    INPUT = nodegroup._periodic_timeline_in, OUTPUT = nodegroup._periodic_timeline_out,
    RECEIVE = nodegroup._periodic_timeline_recv, SEND = nodegroup._periodic_timeline_send,
    INTERNALLENGTH = VARIABLE, STORAGE = external, CATEGORY = 'l'
);
COMMENT ON TYPE nodegroup.periodic_timeline IS 'a timeline that repeats one cycle for ever';

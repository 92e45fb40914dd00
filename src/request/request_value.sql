-- This type lets one argument of request() take a number and a range set, or a timestamp and 'earliest'.
-- "any" would too, but then the server finds no type for an untyped parameter, and PostgREST cannot make the call.
CREATE TYPE nodegroup.request_value;

CREATE FUNCTION nodegroup._request_value_in(input cstring) RETURNS nodegroup.request_value
AS 'MODULE_PATHNAME', 'ng_request_value_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._request_value_in(cstring) IS 'text input of request_value';

CREATE FUNCTION nodegroup._request_value_out(value nodegroup.request_value) RETURNS cstring
AS 'MODULE_PATHNAME', 'ng_request_value_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._request_value_out(nodegroup.request_value) IS 'text output of request_value';

CREATE TYPE nodegroup.request_value (
    INPUT = nodegroup._request_value_in, OUTPUT = nodegroup._request_value_out, LIKE = jsonb
);
COMMENT ON TYPE nodegroup.request_value IS 'an argument of request() that may be given in several types';

CREATE FUNCTION nodegroup._request_value(value anyelement) RETURNS nodegroup.request_value
AS 'MODULE_PATHNAME', 'ng_request_value' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._request_value(anyelement) IS 'the casts to request_value';

DO $$
DECLARE
    source regtype;
BEGIN
    FOREACH source IN ARRAY '{boolean, smallint, integer, bigint, numeric, real, float8, text, varchar, bpchar, name,
                              date, timestamp, timestamptz, interval, json, jsonb, nodegroup.resources,
                              int4range, int8range, numrange, int4multirange, int8multirange, nummultirange,
                              text[], varchar[], name[], json[], jsonb[]}'::regtype[]
    LOOP
        EXECUTE format('CREATE CAST (%1$s AS nodegroup.request_value) WITH FUNCTION nodegroup._request_value(anyelement) AS IMPLICIT;
                        COMMENT ON CAST (%1$s AS nodegroup.request_value) IS %2$L', source, 'lets request() take this type');
    END LOOP;
END
$$;

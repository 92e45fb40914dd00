CREATE FUNCTION nodegroup._list_items(list text) RETURNS text[]
AS 'MODULE_PATHNAME', 'ng_list_items' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._list_items(text) IS
    'internal: the items of a text such as {a,b} or ["a", "b"]; any other text is its own only item';

-- Callers pass nodes' names as they are, and a hostlist would misread one with brackets or spaces in it.
CREATE FUNCTION nodegroup._named_hosts(hosts text, known text[]) RETURNS SETOF text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT nodegroup.hostlist(',' || string_agg(
               CASE WHEN item IN (SELECT unnest(known)) THEN '"' || replace(item, '"', '""') || '"' ELSE item END, ','))
    FROM unnest(CASE WHEN hosts = ANY (known) THEN ARRAY[hosts] ELSE nodegroup._list_items(hosts) END) AS item;
END;
COMMENT ON FUNCTION nodegroup._named_hosts(text, text[]) IS
    'internal: expands a hostlist or a list of them, but takes a known name as it is written';

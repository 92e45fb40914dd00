CREATE TABLE nodegroup.forced_terms (
    name text COLLATE "C" PRIMARY KEY
        CONSTRAINT name_has_1_to_400_bytes CHECK (octet_length(name) BETWEEN 1 AND 400)
);
COMMENT ON TABLE nodegroup.forced_terms IS
    'properties and resources that keep their nodes for the requests that name them';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.forced_terms', '');
GRANT SELECT ON nodegroup.forced_terms TO PUBLIC;

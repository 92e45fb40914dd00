-- A parent needs no row of its own, so there is no foreign key.
CREATE TABLE nodegroup.accounts (
    name text COLLATE "C" PRIMARY KEY
        CONSTRAINT name_has_1_to_1000_bytes CHECK (octet_length(name) BETWEEN 1 AND 1000),
    parent text COLLATE "C"
        CONSTRAINT parent_has_1_to_1000_bytes CHECK (octet_length(parent) BETWEEN 1 AND 1000),
    shares double precision NOT NULL DEFAULT 1
        CONSTRAINT shares_are_0_to_1e15 CHECK (shares BETWEEN 0 AND 1e15)
);
COMMENT ON TABLE nodegroup.accounts IS 'puts owners in a tree; an owner with no row hangs from the root';
COMMENT ON COLUMN nodegroup.accounts.parent IS 'NULL for the root';
COMMENT ON COLUMN nodegroup.accounts.shares IS 'its claim to a fair share, in relation to those of its siblings';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.accounts', '');

CREATE FUNCTION nodegroup._check_accounts() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_check_accounts';
COMMENT ON FUNCTION nodegroup._check_accounts() IS 'refuses a cycle among accounts';
CREATE TRIGGER check_inserted AFTER INSERT ON nodegroup.accounts REFERENCING NEW TABLE AS written
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_accounts();
CREATE TRIGGER check_updated AFTER UPDATE ON nodegroup.accounts REFERENCING NEW TABLE AS written
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_accounts();

CREATE TABLE nodegroup.limits (
    name text COLLATE "C" PRIMARY KEY
        CONSTRAINT name_has_1_to_1000_bytes CHECK (octet_length(name) BETWEEN 1 AND 1000),
    account text COLLATE "C",
    scope text NOT NULL DEFAULT 'together'
        CONSTRAINT scope_is_together_each_or_others CHECK (scope IN ('together', 'each', 'others')),
    match jsonb,
    during tstzrange,
    at_once jsonb,
    hours jsonb,
    period text CONSTRAINT period_is_day_week_or_month CHECK (period IN ('day', 'week', 'month')),
    max_duration interval CONSTRAINT max_duration_is_not_negative CHECK (max_duration >= '0'),
    max_ahead interval CONSTRAINT max_ahead_is_not_negative CHECK (max_ahead >= '0'),
    soft boolean DEFAULT false,
    CONSTRAINT scope_others_needs_an_account CHECK (scope <> 'others' OR account IS NOT NULL)
);
COMMENT ON TABLE nodegroup.limits IS 'what owners may book; every row that applies binds, and a NULL column limits nothing';
COMMENT ON COLUMN nodegroup.limits.account IS 'that owner and all below it; NULL for everybody';
COMMENT ON COLUMN nodegroup.limits.scope IS 'together, each owner apart, or all others together';
COMMENT ON COLUMN nodegroup.limits.match IS 'only what is on such nodes counts';
COMMENT ON COLUMN nodegroup.limits.during IS 'when it holds';
COMMENT ON COLUMN nodegroup.limits.at_once IS 'the most of each resource, or of "nodes", at any instant';
COMMENT ON COLUMN nodegroup.limits.hours IS 'the most resource-hours in each period, past and booked alike';
COMMENT ON COLUMN nodegroup.limits.period IS 'day, week or month of the UTC calendar; NULL for all time';
COMMENT ON COLUMN nodegroup.limits.max_duration IS 'of one occurrence';
COMMENT ON COLUMN nodegroup.limits.max_ahead IS 'from now to the last end';
COMMENT ON COLUMN nodegroup.limits.soft IS 'preemptible reservations do not count';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.limits', '');

CREATE TABLE nodegroup.pools (
    name text COLLATE "C" PRIMARY KEY
        CONSTRAINT name_has_1_to_1000_bytes CHECK (octet_length(name) BETWEEN 1 AND 1000),
    capacity nodegroup.resources NOT NULL,
    match jsonb,
    per text
);
COMMENT ON TABLE nodegroup.pools IS 'capacity that nodes share, such as power or licences';
COMMENT ON COLUMN nodegroup.pools.match IS 'only allocations on such nodes count';
COMMENT ON COLUMN nodegroup.pools.per IS 'a property; each of its values has the whole capacity';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.pools', '');

CREATE FUNCTION nodegroup._check_cap() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_check_cap';
COMMENT ON FUNCTION nodegroup._check_cap() IS 'refuses a limit or a pool with a bad amount or an unknown term';
CREATE TRIGGER check_cap AFTER INSERT OR UPDATE ON nodegroup.limits
    FOR EACH ROW EXECUTE FUNCTION nodegroup._check_cap();
CREATE TRIGGER check_cap AFTER INSERT OR UPDATE ON nodegroup.pools
    FOR EACH ROW EXECUTE FUNCTION nodegroup._check_cap();

-- The unit of an alias can take a stored amount past the largest. A term that goes can uncover an alias.
CREATE TRIGGER check_caps AFTER INSERT OR UPDATE OR DELETE ON nodegroup.aliases
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_cap();
CREATE TRIGGER check_caps AFTER UPDATE OR DELETE ON nodegroup.terms
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_cap();

CREATE FUNCTION nodegroup._caps_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_caps_changed';
COMMENT ON FUNCTION nodegroup._caps_changed() IS 'tells every session to read accounts, limits and pools again';

-- Logical replication fires only row triggers. TRUNCATE tells the sessions by itself.
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON nodegroup.accounts
    FOR EACH ROW EXECUTE FUNCTION nodegroup._caps_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON nodegroup.limits
    FOR EACH ROW EXECUTE FUNCTION nodegroup._caps_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON nodegroup.pools
    FOR EACH ROW EXECUTE FUNCTION nodegroup._caps_changed();
ALTER TABLE nodegroup.accounts ENABLE ALWAYS TRIGGER changed;
ALTER TABLE nodegroup.limits ENABLE ALWAYS TRIGGER changed;
ALTER TABLE nodegroup.pools ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION nodegroup._recount_reservation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_recount_reservation';
COMMENT ON FUNCTION nodegroup._recount_reservation() IS 'holds a change of owner, of what is pooled, of being preemptible or of being a series, to the limits and pools';
CREATE TRIGGER recount AFTER UPDATE ON nodegroup.reservations
    FOR EACH ROW EXECUTE FUNCTION nodegroup._recount_reservation();
ALTER TABLE nodegroup.reservations ENABLE ALWAYS TRIGGER recount;

-- These find what some owners use, among the reservations of all.
CREATE INDEX reservations_by_owner ON nodegroup.reservations (owner);
CREATE INDEX allocations_by_past_owner ON nodegroup.allocations (past_owner) WHERE past_owner IS NOT NULL;

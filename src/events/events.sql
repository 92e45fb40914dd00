-- record.h says how changes get here. The C code writes the columns by number.
CREATE TABLE nodegroup.events (
    id bigserial CONSTRAINT events_pkey PRIMARY KEY,
    at timestamptz,
    actor text,
    action text,
    reservation bigint,
    owner text,
    nodes text[],
    during tstzrange,
    labels jsonb,
    detail jsonb,
    node_ids bigint[],
    xid xid8
);
CREATE INDEX events_by_reservation ON nodegroup.events (reservation);
CREATE INDEX events_by_xid ON nodegroup.events (xid);
COMMENT ON TABLE nodegroup.events IS 'who changed which reservation or closed which node, and what was before';
COMMENT ON COLUMN nodegroup.events.id IS 'the order of writing, which is not the order of commits';
COMMENT ON COLUMN nodegroup.events.actor IS 'the role that made the change';
COMMENT ON COLUMN nodegroup.events.nodes IS 'those whose allocations changed or, if none did, all of the reservation';
COMMENT ON COLUMN nodegroup.events.during IS 'the reservation''s window after the change, or before it if nothing is left';
COMMENT ON COLUMN nodegroup.events.node_ids IS 'internal: for row security; NULL once a TRUNCATE may have freed the ids';
COMMENT ON COLUMN nodegroup.events.xid IS 'internal: the writing transaction, on the server where it ran';
COMMENT ON SEQUENCE nodegroup.events_id_seq IS 'numbers events';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.events', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.events_id_seq', '');

CREATE FUNCTION nodegroup._record_reservations() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_record_reservations';
COMMENT ON FUNCTION nodegroup._record_reservations() IS 'internal: notes a changed reservation for its event';

CREATE FUNCTION nodegroup._record_allocations() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_record_allocations';
COMMENT ON FUNCTION nodegroup._record_allocations() IS 'internal: notes changed allocations for their events';

CREATE FUNCTION nodegroup._record_closures() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_record_closures';
COMMENT ON FUNCTION nodegroup._record_closures() IS 'internal: writes the events drain and undrain';

CREATE FUNCTION nodegroup._record_truncation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_record_truncation';
COMMENT ON FUNCTION nodegroup._record_truncation() IS 'internal: writes the events of a TRUNCATE';

CREATE TRIGGER event_written AFTER INSERT OR UPDATE OR DELETE ON nodegroup.reservations
    FOR EACH ROW EXECUTE FUNCTION nodegroup._record_reservations();
CREATE TRIGGER event_inserted AFTER INSERT ON nodegroup.allocations REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_allocations();
CREATE TRIGGER event_updated AFTER UPDATE ON nodegroup.allocations REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_allocations();
CREATE TRIGGER event_deleted AFTER DELETE ON nodegroup.allocations REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_allocations();
CREATE TRIGGER event_updated AFTER UPDATE ON nodegroup.nodes REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_closures();
CREATE TRIGGER event_truncated BEFORE TRUNCATE ON nodegroup.reservations
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_truncation();
CREATE TRIGGER event_truncated BEFORE TRUNCATE ON nodegroup.allocations
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_truncation();
CREATE TRIGGER event_truncated BEFORE TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._record_truncation();
ALTER TABLE nodegroup.reservations ENABLE ALWAYS TRIGGER event_written, ENABLE ALWAYS TRIGGER event_truncated;
ALTER TABLE nodegroup.allocations
    ENABLE ALWAYS TRIGGER event_inserted, ENABLE ALWAYS TRIGGER event_updated,
    ENABLE ALWAYS TRIGGER event_deleted, ENABLE ALWAYS TRIGGER event_truncated;
ALTER TABLE nodegroup.nodes ENABLE ALWAYS TRIGGER event_updated, ENABLE ALWAYS TRIGGER event_truncated;

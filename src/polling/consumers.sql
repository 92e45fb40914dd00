-- README.md describes these tables. No dump holds them, since transaction ids mean nothing elsewhere.
CREATE TABLE nodegroup.event_consumers (
    name text COLLATE "C" CONSTRAINT event_consumers_pkey PRIMARY KEY,
    role text NOT NULL,
    advanced_at timestamptz,
    due timestamptz,
    next_xid xid8,
    open_xids xid8[],
    own_xid xid8,
    own_id bigint
);
COMMENT ON TABLE nodegroup.event_consumers IS 'who calls poll_events; delete a row to have that consumer begin anew';
COMMENT ON COLUMN nodegroup.event_consumers.role IS 'the role that made the last poll which found something';
COMMENT ON COLUMN nodegroup.event_consumers.advanced_at IS 'the time of that poll';
COMMENT ON COLUMN nodegroup.event_consumers.due IS 'when the clock brings it more; -infinity if max_events has left some';
COMMENT ON COLUMN nodegroup.event_consumers.next_xid IS 'internal: the events of this and all later transactions are unread';
COMMENT ON COLUMN nodegroup.event_consumers.open_xids IS 'internal: so are those of these earlier ones';
COMMENT ON COLUMN nodegroup.event_consumers.own_xid IS 'internal: the transaction of that poll, whose events are read up to own_id';

CREATE TABLE nodegroup._consumer_holds (
    consumer text COLLATE "C" REFERENCES nodegroup.event_consumers ON DELETE CASCADE,
    reservation bigint,
    node_id bigint,
    node text NOT NULL,
    since timestamptz NOT NULL,
    started timestamptz,
    ended timestamptz,
    due timestamptz,
    CONSTRAINT _consumer_holds_pkey PRIMARY KEY (consumer, reservation, node_id)
);
CREATE INDEX _consumer_holds_by_due ON nodegroup._consumer_holds (consumer, due) WHERE due IS NOT NULL;
CREATE INDEX _consumer_holds_finished ON nodegroup._consumer_holds (consumer, since) WHERE due IS NULL AND started IS NULL;
COMMENT ON TABLE nodegroup._consumer_holds IS 'internal: what each consumer has been told of each node of a reservation';
COMMENT ON COLUMN nodegroup._consumer_holds.since IS 'what has ended by then is not to be told';
COMMENT ON COLUMN nodegroup._consumer_holds.started IS 'the start that has had no end yet';
COMMENT ON COLUMN nodegroup._consumer_holds.ended IS 'the last end';
COMMENT ON COLUMN nodegroup._consumer_holds.due IS 'the next start or end';

CREATE TABLE nodegroup._consumer_queue (
    consumer text COLLATE "C" REFERENCES nodegroup.event_consumers ON DELETE CASCADE,
    place bigint,
    id bigint,
    at timestamptz,
    action text,
    reservation bigint,
    nodes text[],
    during tstzrange,
    CONSTRAINT _consumer_queue_pkey PRIMARY KEY (consumer, place)
);
COMMENT ON TABLE nodegroup._consumer_queue IS 'internal: what is still to be returned: the id of an event, or else a start or an end';

CREATE FUNCTION nodegroup._skip_replicated() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_skip_replicated';
COMMENT ON FUNCTION nodegroup._skip_replicated() IS 'internal: keeps another server''s consumers out of a logical subscriber';

CREATE TABLE nodegroup._event_prunings (xid xid8 CONSTRAINT _event_prunings_pkey PRIMARY KEY);
COMMENT ON TABLE nodegroup._event_prunings IS 'internal: the transactions that have deleted events';

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{event_consumers,_consumer_holds,_consumer_queue,_event_prunings}'::text[] LOOP
        EXECUTE format('CREATE TRIGGER replicated BEFORE INSERT OR UPDATE OR DELETE ON nodegroup.%1$I
                            FOR EACH ROW EXECUTE FUNCTION nodegroup._skip_replicated();
                        ALTER TABLE nodegroup.%1$I ENABLE REPLICA TRIGGER replicated', name);
    END LOOP;
END
$$;

CREATE FUNCTION nodegroup._note_pruning() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_note_pruning';
COMMENT ON FUNCTION nodegroup._note_pruning() IS 'internal: tells consumers that events may have gone unread';
CREATE TRIGGER pruned AFTER DELETE OR TRUNCATE ON nodegroup.events
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._note_pruning();
ALTER TABLE nodegroup.events ENABLE ALWAYS TRIGGER pruned;

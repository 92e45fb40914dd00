CREATE TABLE nodegroup.attachments (
    source regclass PRIMARY KEY,
    mapping jsonb NOT NULL,
    follows boolean,
    refreshed_at timestamptz
);
COMMENT ON TABLE nodegroup.attachments IS 'the tables and views that are mirrored into nodes; changed by attach and detach';

CREATE TABLE nodegroup._attached_rows (
    key text COLLATE "C",
    source nodegroup._source,
    node_id bigint UNIQUE,
    copies integer NOT NULL,
    error text,
    name text,
    PRIMARY KEY (key, source)
);
CREATE INDEX _attached_rows_errors ON nodegroup._attached_rows (source) WHERE error IS NOT NULL;
COMMENT ON TABLE nodegroup._attached_rows IS 'internal: for each key of a source, its node or why it has none';
COMMENT ON COLUMN nodegroup._attached_rows.key IS 'empty for the rows that have none';
COMMENT ON COLUMN nodegroup._attached_rows.copies IS 'rows with this key; 0 while only a reservation keeps the node';

CREATE TABLE nodegroup._attach_faults (
    source nodegroup._source NOT NULL,
    error text NOT NULL
);
ALTER TABLE nodegroup._attach_faults REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup._attach_faults IS 'internal: why changes to a source were missed since its last refresh';

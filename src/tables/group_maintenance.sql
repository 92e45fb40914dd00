-- A group's maintenance is an ordinary one, whose allocations triggers keep on the nodes that are
-- in the group. This table says what those are to be, since a group may have no node for a while.
CREATE TABLE nodegroup._group_maintenance (
    reservation bigint CONSTRAINT _group_maintenance_pkey PRIMARY KEY,
    group_key jsonb NOT NULL,
    during tstzmultirange NOT NULL
);
CREATE INDEX _group_maintenance_by_end ON nodegroup._group_maintenance (coalesce(pg_catalog.upper(during), 'infinity'));
COMMENT ON TABLE nodegroup._group_maintenance IS 'internal: the groups that maintenance closes, and when';
COMMENT ON COLUMN nodegroup._group_maintenance.during IS 'never empty';
SELECT pg_catalog.pg_extension_config_dump('nodegroup._group_maintenance', '');

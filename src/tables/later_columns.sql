-- These columns came after the first release, so a site's own may stand before them. C finds them by name.
ALTER TABLE nodegroup.allocations ADD past_owner text;
COMMENT ON COLUMN nodegroup.allocations.past_owner IS 'whose use this was, if the reservation has since been transferred';
ALTER TABLE nodegroup.allocations ADD turnaround interval;
COMMENT ON COLUMN nodegroup.allocations.turnaround IS 'for how long after its end it still holds what it held; by default, the node''s';
ALTER TABLE nodegroup.nodes ADD turnaround interval;
COMMENT ON COLUMN nodegroup.nodes.turnaround IS 'the time to wipe it after an allocation; NULL for the setting nodegroup.turnaround';

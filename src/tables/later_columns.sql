-- These columns came after the first release, so a site's own may stand before them. C finds them by name.
ALTER TABLE nodegroup.allocations ADD past_owner text;
COMMENT ON COLUMN nodegroup.allocations.past_owner IS 'whose use this was, if the reservation has since been transferred';
ALTER TABLE nodegroup.allocations ADD turnaround interval;
COMMENT ON COLUMN nodegroup.allocations.turnaround IS 'for how long after its end it still holds what it held; by default, the node''s';
ALTER TABLE nodegroup.nodes ADD turnaround interval;
COMMENT ON COLUMN nodegroup.nodes.turnaround IS 'the time to wipe it after an allocation; NULL for the setting nodegroup.turnaround';
ALTER TABLE nodegroup.reservations ADD overruns_at timestamptz;
CREATE INDEX reservations_by_overrun ON nodegroup.reservations (overruns_at) WHERE overruns_at IS NOT NULL;
COMMENT ON COLUMN nodegroup.reservations.overruns_at IS 'its end, while a job runs in it; from then on the job keeps its nodes';
ALTER TABLE nodegroup.nodes ADD devices jsonb;
COMMENT ON COLUMN nodegroup.nodes.devices IS 'a list for each resource that consists of devices; the view devices shows them';
ALTER TABLE nodegroup.allocations ADD devices jsonb;
COMMENT ON COLUMN nodegroup.allocations.devices IS 'how much it holds of each device; by default, they are chosen';
ALTER TABLE nodegroup.reservations ADD pooled nodegroup.resources;
COMMENT ON COLUMN nodegroup.reservations.pooled IS 'what it takes of the pools once, whenever it holds any node';
-- Every write to a table parses its constraints anew, and a call is far shorter than two comparisons.
CREATE FUNCTION nodegroup._is_grace(grace interval) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_is_grace';
COMMENT ON FUNCTION nodegroup._is_grace(interval) IS 'internal: whether it is from 0 to 365 days';
ALTER TABLE nodegroup.reservations
    ADD preemptible interval CONSTRAINT grace_is_0_to_365_days CHECK (nodegroup._is_grace(preemptible)),
    ADD preempted_at timestamptz;
COMMENT ON COLUMN nodegroup.reservations.preemptible IS 'its grace, the least notice that it gets when it is displaced; NULL if it cannot be';
COMMENT ON COLUMN nodegroup.reservations.preempted_at IS 'the end that it was given when it was displaced';

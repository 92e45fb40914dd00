CREATE TYPE nodegroup.booked_placement AS (
    reservation bigint, node text, group_key jsonb, share nodegroup.resources, score float8,
    during tstzrange, part integer, tasks integer, choice integer, devices jsonb);
COMMENT ON TYPE nodegroup.booked_placement IS 'a row of a placement that has been reserved';

-- These columns came after the first release, so a site's own may stand before them. C finds them by name.
ALTER TABLE nodegroup.allocations ADD past_owner text;
COMMENT ON COLUMN nodegroup.allocations.past_owner IS 'whose use this was, if the reservation has since been transferred';

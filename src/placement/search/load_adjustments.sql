CREATE TABLE nodegroup.load_adjustments (
    metric text PRIMARY KEY CHECK (metric <> ''),
    per_cpu float8 NOT NULL CHECK (per_cpu > '-infinity' AND per_cpu < 'infinity'),
    decay interval NOT NULL CHECK (decay > '0')
);
CREATE UNIQUE INDEX load_adjustments_any_case ON nodegroup.load_adjustments
    (pg_catalog.lower(metric COLLATE "C"));
COMMENT ON TABLE nodegroup.load_adjustments IS 'load that a new reservation is assumed to cause before reports show it';
COMMENT ON COLUMN nodegroup.load_adjustments.per_cpu IS 'added for each cpu held, and divided by num_proc for np_ metrics';
COMMENT ON COLUMN nodegroup.load_adjustments.decay IS 'the time over which it fades to zero';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.load_adjustments', '');


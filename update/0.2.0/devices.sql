-- Devices. Their columns have come with the other later ones.
ALTER TYPE nodegroup.placement ADD ATTRIBUTE devices jsonb;
ALTER TYPE nodegroup.booked_placement ADD ATTRIBUTE devices jsonb;
\i src/tables/devices.sql
\i src/tables/set_devices.sql
\i src/console/report_devices.sql

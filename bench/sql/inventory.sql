CREATE TABLE public.inventory (id int PRIMARY KEY, host text, rack text, cores int, visits int) WITH (fillfactor = 90);
INSERT INTO inventory SELECT i, 'h' || i, 'r' || i / 40, 64, 0 FROM generate_series(1, :n) i;
CREATE TABLE public.unattached (LIKE inventory INCLUDING ALL) WITH (fillfactor = 90);
INSERT INTO unattached TABLE inventory;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;

CREATE TABLE public.plain_load WITH (fillfactor = 50) AS
SELECT id, name, load AS load_avg, now() AS reported_at FROM machine;
ALTER TABLE plain_load ADD PRIMARY KEY (id), ADD UNIQUE (name);
CREATE TABLE public.plain_booking (id serial PRIMARY KEY, machine int NOT NULL, during tstzrange NOT NULL);
CREATE INDEX ON plain_booking (machine);
VACUUM (FREEZE, ANALYZE) plain_load;

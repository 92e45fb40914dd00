-- A dump leaves this out, since it speaks of the rows' places on the disk.
CREATE TABLE nodegroup._steady_queue (
    digest text NOT NULL,
    during tstzrange NOT NULL
);
ALTER TABLE nodegroup._steady_queue REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup._steady_queue IS 'internal: what the last cycle decided on, and for how long the same would lead to the same plans';

-- A tree of :n jobs with :fan_out children each, which for one child is a chain.
SELECT add_dag('big');
INSERT INTO jobs (dag, name, priority) SELECT 'big', 'job' || i, i % 100 FROM generate_series(0, :n - 1) i;
ANALYZE jobs;
INSERT INTO dependencies (dag, parent, child)
SELECT 'big', 'job' || (i - 1) / :fan_out, 'job' || i FROM generate_series(1, :n - 1) i;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;

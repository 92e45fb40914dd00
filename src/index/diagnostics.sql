CREATE FUNCTION nodegroup._bucket_heaps(
    OUT properties text[], OUT buckets bigint, OUT bytes bigint, OUT hits bigint,
    OUT derivations bigint, OUT last_use timestamptz) RETURNS SETOF record
    LANGUAGE c PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'nodegroup_bucket_heaps';
COMMENT ON FUNCTION nodegroup._bucket_heaps() IS 'the rows of the view bucket_heaps';

CREATE VIEW nodegroup.bucket_heaps AS SELECT * FROM nodegroup._bucket_heaps();
COMMENT ON VIEW nodegroup.bucket_heaps IS 'the subsets of properties that are cached in shared memory';
COMMENT ON COLUMN nodegroup.bucket_heaps.hits IS 'requests for this subset';
COMMENT ON COLUMN nodegroup.bucket_heaps.derivations IS 'requests for finer subsets, answered by splitting its buckets';

CREATE FUNCTION nodegroup._shared_indexes(
    OUT database oid, OUT build bigint, OUT nodes bigint, OUT bytes_in_use bigint,
    OUT bytes_reserved bigint) RETURNS SETOF record
    LANGUAGE c PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'nodegroup_shared_indexes';
COMMENT ON FUNCTION nodegroup._shared_indexes() IS 'the rows of the view shared_indexes';

CREATE VIEW nodegroup.shared_indexes AS SELECT * FROM nodegroup._shared_indexes();
COMMENT ON VIEW nodegroup.shared_indexes IS
    'the databases that have an index in shared memory, with sizes for this one';
COMMENT ON COLUMN nodegroup.shared_indexes.build IS 'changes whenever the index is built anew';

CREATE FUNCTION nodegroup.verify_index() RETURNS SETOF text
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_verify_index';
COMMENT ON FUNCTION nodegroup.verify_index() IS 'where the index disagrees with the tables; no rows if nowhere';


-- Both timeline types compare, sort and hash by their stored bytes, and are declared alike.
DO $$
DECLARE
    type_name text;
    op record;
BEGIN
    FOREACH type_name IN ARRAY ARRAY['timeline', 'periodic_timeline'] LOOP
        FOR op IN
            SELECT * FROM (VALUES
                ('=', 'eq', '=', '<>', 'eq', ', HASHES, MERGES', 'equal'),
                ('<>', 'ne', '<>', '=', 'neq', '', 'not equal'),
                ('<', 'lt', '>', '>=', 'scalarlt', '', 'sorts before'),
                ('<=', 'le', '>=', '>', 'scalarle', '', 'does not sort after'),
                ('>', 'gt', '<', '<=', 'scalargt', '', 'sorts after'),
                ('>=', 'ge', '<=', '<', 'scalarge', '', 'does not sort before')
            ) AS o (symbol, suffix, commutator, negator, estimator, options, meaning)
        LOOP
            EXECUTE pg_catalog.format($sql$
                CREATE FUNCTION nodegroup.%1$s_%3$s(a nodegroup.%1$s, b nodegroup.%1$s)
                RETURNS boolean
                AS 'MODULE_PATHNAME', 'ng_%1$s_%3$s' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
                COMMENT ON FUNCTION nodegroup.%1$s_%3$s(nodegroup.%1$s, nodegroup.%1$s) IS
                    'a %2$s b: %8$s';

                CREATE OPERATOR nodegroup.%2$s (
                    LEFTARG = nodegroup.%1$s, RIGHTARG = nodegroup.%1$s,
                    FUNCTION = nodegroup.%1$s_%3$s,
                    COMMUTATOR = OPERATOR(nodegroup.%4$s), NEGATOR = OPERATOR(nodegroup.%5$s),
                    RESTRICT = %6$ssel, JOIN = %6$sjoinsel %7$s
                );
                COMMENT ON OPERATOR nodegroup.%2$s (nodegroup.%1$s, nodegroup.%1$s) IS '%8$s';
            $sql$, type_name, op.symbol, op.suffix, op.commutator, op.negator, op.estimator,
                op.options, op.meaning);
        END LOOP;

        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION nodegroup._%1$s_cmp(a nodegroup.%1$s, b nodegroup.%1$s) RETURNS integer
            AS 'MODULE_PATHNAME', 'ng_%1$s_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            COMMENT ON FUNCTION nodegroup._%1$s_cmp(nodegroup.%1$s, nodegroup.%1$s) IS
                'a fixed order that means nothing more';

            CREATE FUNCTION nodegroup._%1$s_hash(t nodegroup.%1$s) RETURNS integer
            AS 'MODULE_PATHNAME', 'ng_%1$s_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            COMMENT ON FUNCTION nodegroup._%1$s_hash(nodegroup.%1$s) IS 'hash';

            CREATE FUNCTION nodegroup._%1$s_hash_extended(t nodegroup.%1$s, seed bigint)
            RETURNS bigint
            AS 'MODULE_PATHNAME', 'ng_%1$s_hash_extended' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            COMMENT ON FUNCTION nodegroup._%1$s_hash_extended(nodegroup.%1$s, bigint) IS
                'seeded hash';

            CREATE OPERATOR CLASS nodegroup.%1$s_ops DEFAULT FOR TYPE nodegroup.%1$s USING btree AS
                OPERATOR 1 nodegroup.<, OPERATOR 2 nodegroup.<=, OPERATOR 3 nodegroup.=,
                OPERATOR 4 nodegroup.>=, OPERATOR 5 nodegroup.>,
                FUNCTION 1 nodegroup._%1$s_cmp(nodegroup.%1$s, nodegroup.%1$s);
            COMMENT ON OPERATOR CLASS nodegroup.%1$s_ops USING btree IS 'sorting of %1$s';
            COMMENT ON OPERATOR FAMILY nodegroup.%1$s_ops USING btree IS 'sorting of %1$s';

            CREATE OPERATOR CLASS nodegroup.%1$s_ops DEFAULT FOR TYPE nodegroup.%1$s USING hash AS
                OPERATOR 1 nodegroup.=,
                FUNCTION 1 nodegroup._%1$s_hash(nodegroup.%1$s),
                FUNCTION 2 nodegroup._%1$s_hash_extended(nodegroup.%1$s, bigint);
            COMMENT ON OPERATOR CLASS nodegroup.%1$s_ops USING hash IS 'hashing of %1$s';
            COMMENT ON OPERATOR FAMILY nodegroup.%1$s_ops USING hash IS 'hashing of %1$s';
        $sql$, type_name);
    END LOOP;
END
$$;

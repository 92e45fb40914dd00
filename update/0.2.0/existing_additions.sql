-- Records what the site has added to the tables, before the other steps add more of our own.
\i src/console/additions.sql

WITH released (table_name, required_columns, other_columns, other_objects) AS (VALUES
    ('_attach_faults', '{source, error}', '{}', '{}'),
    ('_attached_rows', '{key, source, copies}', '{node_id, error, name}',
     '{_attached_rows_node_id_key, _attached_rows_pkey}'),
    ('aliases', '{name, term, core, edition}', '{unit, value, system}',
     '{aliases_name_check, aliases_term_check, aliases_unit_or_value, aliases_value_check, aliases_of_terms,
       aliases_of_values, changed, changing, core_delete, core_insert, core_truncate, core_update, fold, no_chains}'),
    ('allocations', '{reservation, node, share, during, exclusive, node_id, maintenance, part}',
     '{exclusive_groups, tasks, group_key}',
     '{allocations_pkey, guard_inserted, guard_updated, nodegroup_capture_delete, nodegroup_capture_insert,
       nodegroup_capture_truncate, nodegroup_capture_update, zz_normalize}'),
    ('attachments', '{source, mapping}', '{}', '{attachments_pkey}'),
    ('dags', '{name, priority, scheme}', '{}',
     '{dags_pkey, name_has_1_to_255_bytes, scheme_is_known, follow_deleted, follow_renamed, follow_truncated}'),
    ('dependencies', '{dag, parent, child, weak}', '{}', '{dependencies_pkey, check_inserted, check_updated}'),
    ('jobs', '{dag, name, priority, state, kind, id}', '{request, subdag, reservation, reason}',
     '{jobs_pkey, kind_is_known, name_has_1_to_1000_bytes, name_starts_with_subdag, state_is_known, check_inserted,
       follow_deleted, follow_renamed, follow_truncated, release_deleted, release_truncated, release_updated}'),
    ('load_adjustments', '{metric, per_cpu, decay}', '{}',
     '{load_adjustments_decay_check, load_adjustments_metric_check, load_adjustments_per_cpu_check,
       load_adjustments_pkey, load_adjustments_any_case}'),
    ('metrics', '{node_id, reported_at, metrics}', '{}',
     '{metrics_pkey, nodegroup_capture_delete, nodegroup_capture_insert, nodegroup_capture_truncate,
       nodegroup_capture_update, zz_normalize}'),
    ('nodes', '{id, name, properties, capacity, load_scaling, available}', '{reason}',
     '{nodes_id_check, nodes_name_key, nodes_pkey, follow_rename, forget_attached_nodes, forget_deleted_metrics,
       forget_truncated_metrics, guard_deleted, guard_truncated, nodegroup_capture_delete, nodegroup_capture_insert,
       nodegroup_capture_truncate, nodegroup_capture_update, zz_normalize}'),
    ('reservations', '{id, kind, owner, during, choice, holds_name}',
     '{name, request, reason, series_start, series_every, series_duration, series_until, series_time_zone}',
     '{reservations_kind_check, reservations_pkey, reservations_name_key, follow_deleted, follow_truncated, keep_id,
       unlink_jobs}'),
    ('terms', '{name, kind, core, edition}', '{unit, description}',
     '{terms_kind_check, terms_name_check, terms_pkey, changed, changing, core_delete, core_insert, core_truncate,
       core_update, fold}')
)
INSERT INTO nodegroup._additions
SELECT relation, kind, name, definition
FROM nodegroup._table_objects() JOIN pg_class c ON c.oid = relation JOIN released ON table_name = relname
WHERE name <> ALL (CASE kind WHEN 'column' THEN required_columns::text[] || other_columns::text[]
                             WHEN 'not null' THEN required_columns::text[]
                             WHEN 'policy' THEN '{}' WHEN 'rule' THEN '{}'
                             ELSE other_objects::text[] END);

-- "any" lets one argument take a number and a range set, or a timestamp and 'earliest'.
CREATE FUNCTION nodegroup.request(
    nodes "any" DEFAULT NULL,
    same text[] DEFAULT NULL,
    match jsonb DEFAULT NULL,
    filter "any" DEFAULT NULL,
    hosts text DEFAULT NULL,
    per_node "any" DEFAULT NULL,
    total "any" DEFAULT NULL,
    tasks int DEFAULT NULL,
    per_task "any" DEFAULT NULL,
    exclusive "any" DEFAULT NULL,
    rank text DEFAULT NULL,
    fit text DEFAULT NULL,
    max_per jsonb DEFAULT NULL,
    max_groups jsonb DEFAULT NULL,
    compact text DEFAULT NULL,
    balance boolean DEFAULT NULL,
    parts "any" DEFAULT NULL,
    copies int DEFAULT NULL,
    share_nodes boolean DEFAULT NULL,
    apart text[] DEFAULT NULL,
    prefer text DEFAULT NULL,
    start "any" DEFAULT NULL,
    not_before "any" DEFAULT NULL,
    deadline "any" DEFAULT NULL,
    duration "any" DEFAULT NULL,
    every interval DEFAULT NULL,
    until "any" DEFAULT NULL,
    time_zone text DEFAULT NULL,
    otherwise "any" DEFAULT NULL
) RETURNS jsonb
AS 'MODULE_PATHNAME', 'ng_request' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.request IS 'builds a request from typed arguments, omitting NULLs';


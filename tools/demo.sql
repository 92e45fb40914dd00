SELECT EXISTS (SELECT FROM nodegroup.pick(:'request'::jsonb)) AS fits \gset
\if :fits
    \pset title 'Chosen nodes'
    SELECT node, group_key, share, score FROM nodegroup.pick(:'request'::jsonb);
\else
    \pset title 'No placement fits'
    SELECT step, nodes, detail FROM nodegroup.explain(:'request'::jsonb);
\endif

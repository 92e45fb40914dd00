CREATE FUNCTION nodegroup.translate_job(body text, dialect text DEFAULT NULL)
    RETURNS jsonb LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME',
    'translate_job';
COMMENT ON FUNCTION nodegroup.translate_job(text, text) IS
    'the request in a JSDL document or a Slurm, PBS, Grid Engine or HTCondor job script';

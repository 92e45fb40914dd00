/* Places a PBS job's chunks on vnodes and hosts. A vnode is a node, and `host` a property of it. */
#include "core/formats/jobs/pbs/job_pbs.h"

bool pbs_has_vnodes(JobReader *reader) {
    JobSurvey hosts = job_survey(reader, "host");
    return hosts.values.count < hosts.node_count;
}

static bool takes_something(const PbsChunk *chunk) {
    NG_FOREACH (item, chunk->share.items, chunk->share.count)
        if (item->amount != 0)
            return true;
    return false;
}

/* Each copy of the chunk lies on one vnode. */
static void write_chunk(const Pbs *pbs, const PbsChunk *chunk, JobRequest *part) {
    bool as_tasks = pbs->arrangement == PBS_FREE && chunk->count > 1 && takes_something(chunk);

    job_set_shares(part, as_tasks, pbs->arrangement == PBS_FREE && !as_tasks ? 1 : chunk->count,
                   &chunk->share);
    job_add_filters(part, chunk->filters);
}

static void write_on_vnodes(const Pbs *pbs, JobRequest *request) {
    if (pbs->arrangement == PBS_PACK) {
        PbsChunk packed = {.count = 1};
        NG_FOREACH (chunk, pbs->chunks, pbs->chunk_count) {
            job_add_amounts(pbs->reader, &packed.share, &chunk->share, chunk->count);
            job_add_filters(request, chunk->filters);
        }
        write_chunk(pbs, &packed, request);
    } else if (pbs->chunk_count == 1) {
        write_chunk(pbs, &pbs->chunks[0], request);
    } else {
        NG_FOREACH (chunk, pbs->chunks, pbs->chunk_count) {
            JobRequest *part = job_request();
            write_chunk(pbs, chunk, part);
            job_add_part(request, part);
        }
        if (pbs->arrangement == PBS_FREE)
            job_set_json(request, "share_nodes", "true");
    }
    if (pbs->arrangement == PBS_SCATTER && pbs_has_vnodes(pbs->reader))
        job_set_count(job_object(request, "max_per"), "host", 1);
}

/* PBS breaks a chunk that no vnode can hold over the vnodes of one host. NULL if it cannot. */
static JobRequest *on_hosts(const Pbs *pbs, const JobRequest *rules) {
    JobRequest *request = job_copy(rules);
    int64_t count = 0;

    NG_FOREACH (chunk, pbs->chunks, pbs->chunk_count) {
        JobRequest *part = job_request();

        count += chunk->count;
        if (!takes_something(chunk) || count > JOB_MAX_ITEMS)
            return NULL;
        job_set_count(part, "copies", chunk->count);
        job_add_text(part, "same", "host");
        job_set_amounts(part, "total", &chunk->share);
        job_add_filters(part, chunk->filters);
        job_add_part(request, part);
    }
    if (pbs->arrangement == PBS_PACK)
        job_add_text(request, "same", "host");
    if (pbs->arrangement == PBS_SCATTER)
        job_add_text(request, "apart", "host");
    else if (pbs->arrangement != PBS_VSCATTER)
        job_set_json(request, "share_nodes", "true");
    return request;
}

/*
 * A queue that has nodes of its own uses only those, and no other queue uses them. Sites that let
 * a node serve several queues list them in `qlist`.
 */
static void require_queue(const Pbs *pbs, JobRequest *request) {
    JobReader *reader = pbs->reader;

    if (pbs->queue && job_fleet_has(reader, "queue", pbs->queue))
        job_match(reader, request, "queue", job_list_of(pbs->queue));
    else if (job_fleet_has(reader, "queue", NULL))
        job_add_text(request, "filter", "queue is null");
    if (pbs->queue && job_fleet_has(reader, "qlist", pbs->queue))
        job_match(reader, request, "qlist", job_list_of(pbs->queue));
}

/* The values of `sharing` in the fleet with which a vnode would give the job more than `held`. */
static JobList stricter_vnodes(const Pbs *pbs, PbsSharing held) {
    static const struct {
        const char *value;
        PbsSharing sharing;
        bool is_forced;
    } kinds[] = {{"default_excl", PBS_EXCL, false},
                 {"default_exclhost", PBS_EXCLHOST, false},
                 {"force_excl", PBS_EXCL, true},
                 {"force_exclhost", PBS_EXCLHOST, true}};
    JobList values = {0};

    for (size_t i = 0; i < NG_LENGTH(kinds); i++) {
        PbsSharing given = pbs_has_vnodes(pbs->reader) ? kinds[i].sharing : PBS_EXCL;
        if (given > held && (kinds[i].is_forced || pbs->sharing == PBS_SHARING_UNSAID) &&
            job_fleet_has(pbs->reader, "sharing", kinds[i].value))
            job_push(&values, kinds[i].value);
    }
    return values;
}

static void add_placements(const Pbs *pbs, JobRequest *request, PbsPlacements *placements) {
    JobRequest *broken = pbs_has_vnodes(pbs->reader) ? on_hosts(pbs, request) : NULL;

    write_on_vnodes(pbs, request);
    NG_ASSERT(placements->count + 2 <= (int)NG_LENGTH(placements->items));
    placements->items[placements->count++] = request;
    if (broken)
        placements->items[placements->count++] = broken;
}

/* A request holds all its nodes alike, so vnodes that are only given whole are an alternative. */
PbsPlacements pbs_place(const Pbs *pbs) {
    JobReader *reader = pbs->reader;
    PbsPlacements placements = {0};
    int excluded = -1;

    for (PbsSharing held = NG_MAX(pbs->sharing, PBS_SHARING_UNSAID); excluded != 0; held++) {
        JobList stricter = stricter_vnodes(pbs, held);
        JobRequest *request = job_copy(pbs->request);

        if (stricter.count == excluded)
            continue;
        excluded = stricter.count;
        job_add_filters(request, pbs->filters);
        require_queue(pbs, request);
        if (excluded)
            job_add_text(request, "filter",
                         ng_format("not coalesce(%s, 0)", job_one_of(reader, "sharing", stricter)));
        if (held == PBS_EXCLHOST && pbs_has_vnodes(reader))
            job_add_text(request, "exclusive", "host");
        else if (held >= PBS_EXCL)
            job_set_json(request, "exclusive", "true");
        add_placements(pbs, request, &placements);
    }
    return placements;
}

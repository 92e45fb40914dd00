#include "core/formats/nodes/slurm/slurm_gres.h"

#include "core/formats/nodes/slurm/slurm_text.h"
#include "core/formats/text/measure.h"
#include "core/model/device_list.h"

/* These two are parts of a node's GPUs, and no devices themselves. */
#define SHARED_GRES "shard|mps"

static const AttributeRule gres_conf_rules[] = {
    {ATTRIBUTE_READ, .keys = "NodeName|Name|Type|File|Files|MultipleFiles|AutoDetect"},
    /* slurm.conf has the counts. The rest binds tasks within a node. */
    {ATTRIBUTE_INERT, .keys = "Count|Cores|CPUs|Flags|Link|Links|UUID"},
    {0}};

static Quantity amount_of(NodeReader *reader, const char *name) {
    const Quantity *amount = reader_find_amount(reader, reader_resource(reader, name).name);

    return amount ? *amount : 0;
}

static DeviceRun run_of(NodeReader *reader, const char *name, Chars type, Quantity count) {
    return (DeviceRun){.term = reader_resource(reader, name).name,
                       .count = count,
                       .type = {.term = ng_format("%s_type", name), .text = type}};
}

static bool add_run(NodeReader *reader, DeviceRun run) {
    DeviceRuns *runs = &reader->record.devices;

    NG_PUSH(runs->items, runs->count, runs->capacity, run);
    return runs->count <= READER_MAX_FIELDS ||
           ng_fail(&reader->error, NG_LIMIT, "a node cannot list more than %d Gres",
                   READER_MAX_FIELDS);
}

static bool is_count(Chars text) {
    size_t digits = measure_number_length(text.text, text.length);
    return digits > 0 && chars_is(chars_from(text, digits), "|k|m|g|t|p");
}

static bool add_property_count(NodeReader *reader, const char *term, Chars count) {
    Quantity amount;
    NgText digits = {0};

    if (!reader_quantity(reader, term, count, QUANTITY_ONE, &amount))
        return false;
    quantity_print_plain(&digits, amount);
    reader_add_property(reader, term, FIELD_NUMBER, chars_of(digits.data));
    return true;
}

/* name[:type][:no_consume][:count]. Slurm knows the sockets only of devices that have files. */
static bool read_one_gres(NodeReader *reader, Chars gres, Chars sockets) {
    Chars written = chars_take_item(&gres, ":"), count = chars_of("1"), type = chars_of("");
    bool is_consumed = true;

    while (gres.length) {
        Chars part = chars_take_item(&gres, ":");
        if (chars_is(part, "no_consume"))
            is_consumed = false;
        else if (gres.length == 0 && is_count(part))
            count = reader_with_mega(part);
        else if (type.length == 0)
            type = part;
        else
            return ng_fail(&reader->error, NG_SYNTAX, "invalid count \"%s\" for Gres \"%s\"",
                           chars_excerpt(part), chars_excerpt(written));
    }

    const char *name = chars_lower(written);
    reader_add_property(reader, ng_format("%s_type", name), FIELD_STRING, type);
    if (!is_consumed)
        return add_property_count(reader, name, count);

    TermMeaning resource = reader_resource(reader, name);
    Quantity before = amount_of(reader, name);
    if (!reader_add_resource(reader, resource.name, count, resource.unit))
        return false;

    DeviceRun run = run_of(reader, name, type, amount_of(reader, name) - before);
    run.has_identity = chars_take_prefix(&sockets, "S:");
    if (run.has_identity && reader_is_plain_number(sockets))
        run.place = (NodeField){.term = "socket", .kind = FIELD_NUMBER, .text = sockets};
    return chars_is(written, SHARED_GRES) || add_run(reader, run);
}

/* Units that differ in type must be told apart, unless they are too many to be devices. */
static void identify_mixed_types(NodeReader *reader) {
    const DeviceRuns *runs = &reader->record.devices;

    NG_FOREACH (run, runs->items, runs->count) {
        ng_check_interrupts();
        NG_FOREACH (other, runs->items, runs->count)
            run->has_identity |= strcmp(run->term, other->term) == 0 &&
                                 !chars_equal(run->type.text, other->type.text) &&
                                 (strcmp(run->term, "gpus") == 0 ||
                                  amount_of(reader, run->term) <= DEVICES_MAX * QUANTITY_ONE);
    }
}

static void identify_gpus(NodeReader *reader) {
    NG_FOREACH (run, reader->record.devices.items, reader->record.devices.count)
        run->has_identity |= strcmp(run->term, "gpus") == 0;
}

/* They are spread evenly over the GPUs, so a job that takes some takes a fraction of one GPU. */
static void spread_over_gpus(NodeReader *reader, const char *name) {
    Quantity gpus = amount_of(reader, "gpus"), parts = amount_of(reader, name);

    if (!gpus || parts < gpus)
        return;
    reader_add_count(reader, ng_format("%s_per_gpu", name), (int64_t)(parts / gpus));
    identify_gpus(reader);
}

bool slurm_read_gres(NodeReader *reader, Chars list) {
    while (list.length) {
        size_t end = chars_find_any(list, ",(");
        bool has_sockets = end < list.length && list.text[end] == '(';
        Chars gres = chars_take_item(&list, ",(");
        Chars sockets = has_sockets ? chars_take_item(&list, ")") : chars_of("");

        ng_check_interrupts();
        if (gres.length && !read_one_gres(reader, gres, sockets))
            return false;
    }
    identify_mixed_types(reader);
    spread_over_gpus(reader, "shard");
    spread_over_gpus(reader, "mps");
    return true;
}

static bool read_conf_line(NodeReader *reader, Chars text, void *state) {
    GresConf *conf = state;
    ListedNode *line = node_listing_add(reader, &conf->lines, chars_of("ALL"));

    if (!line || !slurm_add_pairs(reader, gres_conf_rules, text, &line->attributes))
        return false;
    if (attributes_find(&line->attributes, "NodeName"))
        line->name = attributes_get(&line->attributes, "NodeName");
    return slurm_sets_add(&conf->sets, reader, chars_of(""), line->name, chars_of(""));
}

bool gres_conf_read(NodeReader *reader, GresConf *conf) {
    Chars text;

    if (!reader->find_file(reader, chars_of("gres.conf"), &text))
        return true;
    reader->file = "gres.conf";
    return slurm_read_lines(reader, text, read_conf_line, conf);
}

/*
 * Takes one unit of the type from what the node's Gres has, and makes it the next device. Slurm
 * ignores a file for which there is none. A Gres without a type stands for any.
 */
static bool name_device(NodeReader *reader, const char *name, Chars type, Chars file) {
    DeviceRun device = run_of(reader, name, type, QUANTITY_ONE);

    NG_FOREACH (run, reader->record.devices.items, reader->record.devices.count) {
        if (strcmp(run->term, device.term) != 0 || run->place.text.length ||
            run->count < QUANTITY_ONE ||
            (run->type.text.length && type.length && !chars_equal_folded(run->type.text, type)))
            continue;
        run->count -= QUANTITY_ONE;
        device.type = run->type.text.length ? run->type : device.type;
        device.place = (NodeField){.term = "file", .text = file};
        device.has_identity = true;
        return add_run(reader, device);
    }
    return true;
}

static bool apply_line(NodeReader *reader, const Attributes *line) {
    Chars written = attributes_get(line, "Name"), type = attributes_get(line, "Type");
    Chars files = attributes_get(line, "File|Files"),
          of_one = attributes_get(line, "MultipleFiles");
    const char *name = chars_lower(written);
    Hostlist paths;

    if (!chars_is(attributes_get(line, "AutoDetect"), "|off"))
        identify_gpus(reader);
    if (of_one.length)
        return name_device(reader, name, type, of_one);
    if (!hostlist_expand(files.text, files.length, &paths, &reader->error))
        return false;
    NG_FOREACH (path, paths.names, NG_MIN(paths.count, DEVICES_MAX + 1))
        if (!name_device(reader, name, type, chars_of(*path)))
            return false;
    return true;
}

bool gres_conf_apply(NodeReader *reader, GresConf *conf, Chars node) {
    if (!conf->lines.count)
        return true;
    slurm_sets_find(&conf->sets, node, chars_of(""), &conf->found);
    NG_FOREACH (line, conf->found.items, conf->found.count)
        if (!apply_line(reader, &conf->lines.items[*line].attributes))
            return false;
    return true;
}

#include "pg/bytes_table.h"

#include "common/hashfn.h"

#define SH_PREFIX bytes_table
#define SH_ELEMENT_TYPE BytesEntry
#define SH_KEY_TYPE ByteString
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *)(key).data, (int)(key).length)
#define SH_EQUAL(table, a, b) ((a).length == (b).length && !memcmp((a).data, (b).data, (a).length))
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE extern
#define SH_DEFINE
#include "lib/simplehash.h"

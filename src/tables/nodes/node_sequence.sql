-- An identity column could not take the lock that pg/sequence.h describes.
CREATE FUNCTION nodegroup._next_node_id() RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_next_node_id';
COMMENT ON FUNCTION nodegroup._next_node_id() IS 'internal: draws an id from nodes_id_seq';
ALTER TABLE nodegroup.nodes ALTER id SET DEFAULT nodegroup._next_node_id();

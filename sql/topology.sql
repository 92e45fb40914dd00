CREATE EXTENSION nodegroup;
SELECT * FROM nodegroup.topology();

-- Switch s3 spans two cities. One node has no rack, and one is on two switches.
INSERT INTO nodegroup.nodes (name, properties) VALUES
    ('n1', '{"city": "a", "switch": "s1", "rack": 1}'),
    ('n2', '{"city": "a", "switch": "s1", "rack": 1.0}'),
    ('n3', '{"city": "a", "switch": "s1", "rack": 2}'),
    ('n4', '{"city": "a", "switch": "s3", "rack": 3}'),
    ('n5', '{"city": "b", "switch": "s3"}'),
    ('n6', '{"city": "b", "switch": ["s2", "s4"], "rack": 4}'),
    ('n7', '{"city": "b", "switch": "s2", "rack": 5}');
SELECT * FROM nodegroup.topology();

DROP EXTENSION nodegroup;

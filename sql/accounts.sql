CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never

-- A parent needs no row.
INSERT INTO accounts VALUES ('ml', 'lab', 3), ('ada', 'ml', DEFAULT), ('bob', 'ml', 0);
SELECT * FROM accounts ORDER BY name;

INSERT INTO accounts VALUES ('me', 'me');
INSERT INTO accounts VALUES ('lab', 'ada');
INSERT INTO accounts VALUES ('a', 'b'), ('b', 'c'), ('c', 'b');
UPDATE accounts SET parent = 'bob' WHERE name = 'ml';
UPDATE accounts SET name = 'lab' WHERE name = 'ada';
\set VERBOSITY terse
INSERT INTO accounts VALUES ('x', NULL, -1);
INSERT INTO accounts VALUES ('x', NULL, 'NaN');
INSERT INTO accounts VALUES ('', NULL);

-- One statement may turn a branch upside down.
UPDATE accounts SET parent = CASE name WHEN 'ml' THEN 'ada' END WHERE name IN ('ml', 'ada');
SELECT * FROM accounts ORDER BY name;

DROP EXTENSION nodegroup;

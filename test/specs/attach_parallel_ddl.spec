# A parallel restore adds the keys of a source's tables at the same time. Neither command waits for the other's table.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    CREATE TABLE hosts (id int NOT NULL, name text) PARTITION BY RANGE (id);
    CREATE TABLE all_hosts PARTITION OF hosts DEFAULT;
    CREATE TABLE shelves (id int NOT NULL);
    CREATE TABLE spares (id int NOT NULL, name text);
    CREATE VIEW shelved AS SELECT name FROM spares JOIN shelves USING (id);
    DO $$ BEGIN PERFORM nodegroup.attach('hosts'), nodegroup.attach('shelved'); END $$;
}

teardown { DROP TABLE hosts, shelves, spares CASCADE; DROP EXTENSION nodegroup; }

session first
setup { SET check_function_bodies = false; BEGIN; }
step partition { ALTER TABLE ONLY all_hosts ADD PRIMARY KEY (id); }
step shelves { ALTER TABLE ONLY shelves ADD PRIMARY KEY (id); }
step commit { COMMIT; }

session second
setup { SET check_function_bodies = false; }
step parent { ALTER TABLE ONLY hosts ADD PRIMARY KEY (id); }
step spares { ALTER TABLE ONLY spares ADD PRIMARY KEY (id); }

permutation partition parent commit
permutation shelves spares commit

-- Adds another site's nodes to this database's, as <site>-<name> with the property site.
-- Run it once per site, and call nodegroup.refresh('<site>.fleet') to catch up:
--   psql -v site=paris -v host=db.paris -v port=5432 -v dbname=cmdb -v user=reader \
--        -v password=... -f sites.sql
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
CREATE SERVER :"site" FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host :'host', port :'port', dbname :'dbname', fetch_size '10000');
CREATE USER MAPPING FOR CURRENT_USER SERVER :"site" OPTIONS (user :'user', password :'password');

CREATE SCHEMA :"site";
IMPORT FOREIGN SCHEMA nodegroup LIMIT TO (nodes) FROM SERVER :"site" INTO :"site";

-- Sites reuse the names of hosts and racks, so both get the site's name in front.
CREATE VIEW :"site".fleet AS
SELECT id, :'site' || '-' || name AS name, capacity, available,
       properties || jsonb_build_object('site', :'site'::text,
                                        'rack', :'site' || '-' || (properties ->> 'rack')) AS properties
FROM :"site".nodes;

SELECT nodegroup.attach(format('%I.fleet', :'site'), '{
    "name": "name", "key": "id", "properties": "properties", "capacity": "capacity",
    "available": "available"
}') IS NOT NULL AS attached;

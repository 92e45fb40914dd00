-- Mirrors NetBox's servers into nodegroup.nodes, and follows every change. Run it in NetBox's database.
-- It expects the custom fields cpus and memory_gb on device types; a device's own values override them.
-- A device with no cpus, such as a switch, is no node. The names of servers and switches must be unique across sites.
CREATE VIEW netbox_fleet AS
SELECT d.id, d.name, d.status, d.site_id, d.rack_id, d.role_id, d.device_type_id,
       port.id AS port_id, peer.device_id AS switch_id,
       s.name AS site, r.name AS rack_name, role.slug AS role, t.model, switch.name AS switch,
       s.name || '/' || r.name AS rack,   -- Sites reuse the names of racks.
       size.cpus, size.memory_gb, size.cpus IS NOT NULL AS is_server
FROM dcim_device d
JOIN dcim_site s ON s.id = d.site_id
JOIN dcim_devicerole role ON role.id = d.role_id
JOIN dcim_devicetype t ON t.id = d.device_type_id
LEFT JOIN dcim_rack r ON r.id = d.rack_id
-- The switch is at the far end of the first cabled interface that is not for management.
LEFT JOIN dcim_interface port ON port.device_id = d.id AND port.id = (
    SELECT i.id FROM dcim_interface i
    WHERE i.device_id = d.id AND i.cable_id IS NOT NULL AND NOT i.mgmt_only ORDER BY i.name LIMIT 1)
LEFT JOIN dcim_interface peer ON peer.cable_id = port.cable_id AND peer.cable_end <> port.cable_end
LEFT JOIN dcim_device switch ON switch.id = peer.device_id,
LATERAL (SELECT coalesce(d.custom_field_data ->> 'cpus', t.custom_field_data ->> 'cpus') AS cpus,
                coalesce(d.custom_field_data ->> 'memory_gb', t.custom_field_data ->> 'memory_gb') AS memory_gb) AS size;

SELECT nodegroup.attach('netbox_fleet', '{
    "name": "name",
    "key": "id",
    "where": "is_server",
    "properties": {"site": "site", "rack": "rack", "rack_name": "rack_name", "role": "role", "model": "model", "switch": "switch"},
    "capacity": {"cpus": "cpus", "memory": {"column": "memory_gb", "unit": "GiB"}},
    "available": {"column": "status", "in": ["active"]},
    "reason": "status",
    "via": {
        "dcim_device": {"id": ["id", "switch_id"]},
        "dcim_interface": {"id": "port_id", "device_id": ["id", "switch_id"]},
        "dcim_site": {"id": "site_id"},
        "dcim_rack": {"id": "rack_id"},
        "dcim_devicerole": {"id": "role_id"},
        "dcim_devicetype": {"id": "device_type_id"}
    }
}') IS NOT NULL AS attached;

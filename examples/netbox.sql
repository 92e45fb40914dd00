-- Mirrors NetBox's devices into nodegroup.nodes. Run it in NetBox's database.
-- It expects the custom fields cpus and memory_gb on devices.
SELECT nodegroup.attach('dcim_device', '{
    "name": "name",
    "key": "id",
    "properties": {"site": "site_id", "rack": "rack_id", "role": "role_id"},
    "capacity": {
        "cpus": {"column": "custom_field_data", "path": "cpus"},
        "memory": {"column": "custom_field_data", "path": "memory_gb", "unit": "GiB"}
    },
    "available": {"column": "status", "in": ["active"]}
}') IS NOT NULL AS attached;

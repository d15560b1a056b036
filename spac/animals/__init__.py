"""Animals: species records, the bodies and coats built from them, and how they move and stand."""

"""Many scans at once: finding the cases, running them apart from each other, and reviewing them."""

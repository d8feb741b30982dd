"""Plans jobs, schedules them on a backend and stores their results."""

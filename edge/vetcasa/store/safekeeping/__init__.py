"""Finding damage, the automatic backups, and recovery from them and from result files."""

set -e
evenmatch backup "$BACKUPS/$(date -u +%Y%m%dT%H%M%SZ).backup"
# Only after a new one has been made. A `.partial` is what a backup leaves when it is killed.
find "$BACKUPS" -maxdepth 1 \( -name '*Z.backup' -o -name '.*.partial' \) -mmin "+$KEEP_MINUTES" -delete

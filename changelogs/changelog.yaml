---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: >-
        The first release. It writes format 1 of journals, rollback records, snapshots and the persisted intent; later
        releases will read them. What has changed since the latest release is in ``changelogs/fragments``.

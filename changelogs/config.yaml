---
title: rdmaops.fabric
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
notesdir: fragments
keep_fragments: false
output:
  - file: CHANGELOG.md
    format: md
prelude_section_name: release_summary
prelude_section_title: Release summary
trivial_section_name: trivial
use_fqcn: true
sections:
  - [breaking_changes, Check before you upgrade]
  - [major_changes, Major changes]
  - [minor_changes, Added]
  - [deprecated_features, Deprecated]
  - [removed_features, Removed]
  - [security_fixes, Security fixes]
  - [bugfixes, Fixed]
  - [known_issues, Known issues]

---
# Needed only if the execution environment lacks the collection. Put in the address of your own copy.
collections:
  - name: https://git.example.org/infra/rdmaops.fabric.git
    type: git

---
# make dist, copy the tarball beside this file, then: ansible-builder build --tag rdmaops-ee
version: 3
images:
  base_image:
    name: rockylinux:9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core~=2.19.0  # the series that the tests run on
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients
    - sshpass
    - tzdata
  galaxy:
    collections:
      - name: /build/collections/rdmaops-fabric-1.1.0.tar.gz
        type: file
additional_build_files:
  - src: rdmaops-fabric-1.1.0.tar.gz
    dest: collections
additional_build_steps:
  prepend_galaxy:
    - COPY _build/collections /build/collections

      # Ubuntu bars the user namespaces that the agent's sandbox is built from.
      - run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

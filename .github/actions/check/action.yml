name: confmerge check
description: Find what stops containerd, and the settings that it silently ignores.

inputs:
  config:
    description: The main files, one to a line.
    required: true
  as:
    description: Their path on a node. By default /etc/containerd/config.toml for containerd, unless root is set.
  root:
    description: A folder that is laid out like a node. Without as, config is then a path on that node.
  containerd:
    description: The releases to check, one to a line. By default, all that accept the config's version.
  upgrade-to:
    description: Report only what an upgrade from those releases to this one breaks.
  ignore:
    description: Finding codes to leave out, with commas or one to a line.
  fail-on:
    description: With error, warnings are annotated and do not fail the step.
  system:
    description: Whose files these are.
    default: containerd
  working-directory:
    description: The folder that the other paths start from.
    default: .

# Inputs reach the scripts only as variables, and confmerge only as values, so none can become a command or a flag.
runs:
  using: composite
  steps:
    - name: Install confmerge
      shell: bash
      # With -I, a venv.py or pip.py in the checked repository is not imported.
      run: |
        if [ ! -x "$RUNNER_TEMP/confmerge/bin/confmerge" ]; then
          python3 -I -m venv "$RUNNER_TEMP/confmerge"
          "$RUNNER_TEMP/confmerge/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH/../../.."
        fi
    - name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CONFIG: ${{ inputs.config }}
        AS: ${{ inputs.as }}
        ROOT: ${{ inputs.root }}
        RELEASES: ${{ inputs.containerd }}
        UPGRADE_TO: ${{ inputs.upgrade-to }}
        IGNORE: ${{ inputs.ignore }}
        FAIL_ON: ${{ inputs.fail-on }}
        SYSTEM: ${{ inputs.system }}
      run: |
        words=(check --format=github)
        add() { # each line of $2, after the prefix $1
          while read -r line; do
            if [ -n "$line" ]; then words+=("$1$line"); fi
          done <<< "$2"
        }
        # GitHub does not enforce `required`, and without a file the runner's own would be checked.
        if [ -z "${CONFIG//[[:space:]]/}" ]; then
          echo "::error::the input config names no file"
          exit 2
        fi
        if [ -z "$AS$ROOT" ] && [ "$SYSTEM" = containerd ]; then AS=/etc/containerd/config.toml; fi
        add --as= "$AS"
        add --root= "$ROOT"
        add --containerd= "$RELEASES"
        add --upgrade-to= "$UPGRADE_TO"
        add --ignore= "$IGNORE"
        add --fail-on= "$FAIL_ON"
        add --system= "$SYSTEM"
        while read -r line; do
          case $line in
            "") ;;
            -*) words+=("./$line") ;;
            *) words+=("$line") ;;
          esac
        done <<< "$CONFIG"
        "$RUNNER_TEMP/confmerge/bin/confmerge" "${words[@]}"

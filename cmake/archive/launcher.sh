#!/bin/sh
# Starts the program of this name in libexec/collsim. The loader gets the libraries' folders as an argument, and
# not in the environment, so child processes do not inherit them.
collsim_self=$(readlink -f -- "$0") || exit
collsim_name=${collsim_self##*/}
collsim_root=${collsim_self%/*/*}

# The host's driver and NCCL may need the host's glibc, and we need ours. The newer one serves both.
# A loader that does not tell its release is older than ours.
collsim_loader=@loader@
collsim_host=$("$collsim_loader" --version 2>/dev/null)
collsim_host=${collsim_host#*release version 2.}
collsim_path=
# The loader expands $ORIGIN, so the folder's name may hold a colon.
# shellcheck disable=SC2016
collsim_libraries='$ORIGIN/../../lib/collsim'
if ! [ "${collsim_host%%[!0-9]*}" -ge "@glibc_minor@" ] 2>/dev/null; then
  collsim_loader=$collsim_root/lib/collsim/glibc/${collsim_loader##*/}
  collsim_path=$collsim_libraries/glibc:
fi
# The probe needs only glibc, and NCCL must get the host's libstdc++.
[ "$collsim_name" = collsim-probe ] || collsim_path=$collsim_path$collsim_libraries:
collsim_path=$collsim_path$LD_LIBRARY_PATH

exec "$collsim_loader" --library-path "${collsim_path%:}" --argv0 "$collsim_self" \
  "$collsim_root/libexec/collsim/$collsim_name" "$@"

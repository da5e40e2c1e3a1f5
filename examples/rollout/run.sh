#!/usr/bin/env bash
# Rolls a change out to real Traefik and nginx: to a canary of each, and then to the rest. See README.md.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tenure=${TENURE:-$here/../../bin/tenure}
PATH=$PATH:/usr/sbin
for program in "$tenure" traefik nginx jq curl; do
	command -v "$program" >/dev/null || { echo "$program is missing; see $here/README.md" >&2; exit 1; }
done

read -r blue green canary_nginx canary_traefik canary_etcd main_nginx main_traefik main_etcd <<<"${ADDRS:-$(echo 127.0.0.1:1808{0..7})}"
work=$(mktemp -d)
cd "$work"
pids=()
start() { "${@:2}" >"$1.log" 2>&1 & pids+=($!); }
finish() {
	status=$?
	for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
		kill "${pids[i]}" 2>/dev/null && wait "${pids[i]}" || true
	done
	if ((status == 0)); then rm -r "$work"; else echo "The logs are in $work." >&2; fi
}
trap finish EXIT

await() {
	for _ in {1..300}; do
		"$@" >/dev/null 2>&1 && return
		sleep 0.2
	done
	echo "Gave up waiting for: $*" >&2
	return 1
}
answers() { [[ $(curl -s --noproxy '*' "http://$1/") == "$2" ]]; }
expect() {
	for addr in "$canary_nginx" "$canary_traefik"; do await answers "$addr" "$1"; done
	for addr in "$main_nginx" "$main_traefik"; do await answers "$addr" "$2"; done
	printf 'The canaries answer %s, and the rest %s.\n' "$1" "$2"
}
all_current() { "$tenure" gateways --json | jq -e '.counts.current == 4'; }

# routes URL writes the one file that both stages get.
routes() {
	cat >routes.yaml <<EOF
http:
  routers:
    shop: {rule: 'PathPrefix(\`/\`)', service: shop}
  services:
    shop:
      loadBalancer:
        servers:
          - url: $1
EOF
}

# gateways STAGE NGINX TRAEFIK ETCD starts a stage's two gateways, each behind a mirror of its own.
gateways() {
	local mirror=("$tenure" mirror --prefix "/$1/" --as /traefik/ --check "$(printf %q "$here/nginx.sh") check")
	start "nginx-$1" "$here/nginx.sh" serve "$work/$1" "$2"
	await test -s "$1/nginx.pid"
	start "nginx-$1-mirror" "${mirror[@]}" --name "nginx-$1" --out "$1/view.json" --exec "$(printf '%q reload %q' "$here/nginx.sh" "$work/$1")"
	start "traefik-$1-mirror" "${mirror[@]}" --name "traefik-$1" --etcd-addr "$4" --cache "$1/traefik.cache"
	start "traefik-$1" traefik --entrypoints.web.address="$3" --providers.etcd.endpoints="$4" --global.checknewversion=false
}

roll_out() {
	"$tenure" apply routes.yaml --under /canary/ --wait --revert && expect "$1" "$2" &&
		"$tenure" apply routes.yaml --under /main/ --wait --revert
}

if [[ -z ${TENURE_ENDPOINTS:-} ]]; then
	start tenure "$tenure" dev --port 18420 --kafka-port 18092
	export TENURE_ENDPOINTS=127.0.0.1:18420,127.0.0.1:18430,127.0.0.1:18440 TENURE_KAFKA_BROKERS=127.0.0.1:18092
fi
for backend in blue green; do
	mkdir "$backend"
	echo "return 200 $backend;" >"$backend/routes.conf"
	start "$backend" "$here/nginx.sh" serve "$work/$backend" "${!backend}"
done

echo '== Start four gateways, which all route to blue'
await "$tenure" gateways
routes "http://$blue"
for stage in canary main; do "$tenure" apply routes.yaml --under "/$stage/" >/dev/null; done
gateways canary "$canary_nginx" "$canary_traefik" "$canary_etcd"
gateways main "$main_nginx" "$main_traefik" "$main_etcd"
await all_current
"$tenure" gateways
expect blue blue

printf '\n== Roll out a typo: the canaries refuse it, and the rest never see it\n'
routes "htp://$green"
status=0
roll_out green blue || status=$?
echo "apply exited with $status."
((status == 4))
expect blue blue

printf '\n== Roll out green\n'
routes "http://$green"
roll_out green blue
expect green green
"$tenure" gateways

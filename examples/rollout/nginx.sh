#!/bin/sh
# An nginx that is configured by a mirror, and keeps its files in DIR.
#
#   nginx.sh serve DIR ADDR    runs it
#   nginx.sh check             is the mirror's --check
#   nginx.sh reload DIR        is the mirror's --exec
set -eu
PATH=$PATH:/usr/sbin

# Turns the mirror's view into a location. It fails unless the value is a plain
# URL, so that nothing else can find its way into nginx's configuration.
render() {
	jq -er '.items | from_entries | .["/traefik/http/services/shop/loadBalancer/servers/0/url"]
		| if test("\\Ahttp://[a-z0-9.-]+:[0-9]+\\z") then "location / { proxy_pass \(.); }"
		  else error("\(.) is not http://HOST:PORT") end' "$TENURE_MIRROR_FILE"
}

configure() {
	cat >"$1/nginx.conf" <<EOF
daemon off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server { listen $2; include routes.conf; }
}
EOF
}

run_nginx() {
	dir=$1
	shift
	exec nginx -p "$dir" -c nginx.conf -e stderr "$@"
}

case $1 in
serve)
	mkdir -p "$2"
	configure "$2" "$3"
	touch "$2/routes.conf"
	run_nginx "$2"
	;;
check)
	scratch=$(dirname "$TENURE_MIRROR_FILE")
	configure "$scratch" "unix:$scratch/socket"
	render >"$scratch/routes.conf"
	run_nginx "$scratch" -t -q
	;;
reload)
	render >"$2/routes.next"
	mv "$2/routes.next" "$2/routes.conf"
	run_nginx "$2" -s reload
	;;
esac

package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func setRule(rule *pb.Rule) *pb.Command { return &pb.Command{Op: &pb.Command_SetRule{SetRule: rule}} }

func removeRule(prefix string) *pb.Command {
	return &pb.Command{Op: &pb.Command_RemoveRule{RemoveRule: prefix}}
}

func TestAWriteMustHaveBeenCheckedAgainstThePresentRules(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	good := r.want(nil, put("/a/k", "old")).Revision
	results := r.commit(setRule(&pb.Rule{Prefix: "/a/", Schema: []byte("false")}), withID("id", 0, put("/a/k", "unchecked")))
	if r = r.restarted(); !RulesChanged(results[1]) {
		t.Fatalf("a write behind a new rule got %v", results[1])
	}
	again := withID("id", 0, put("/a/k", "checked"))
	again.RulesChecked = r.View().Rules().Revision
	r.must(again)
	r.holds("/a/k=checked")
	r.must(rollBack("/a/", good), removeRule("/a/"), put("/b", ""))
	r.want(api.ErrNotFound, removeRule("/a/"))
	r.holds("/a/k=old /b=")
}

func TestNoWiderRoutePublishesASecret(t *testing.T) {
	secret := setRule(&pb.Rule{Prefix: "/app/my keys/", Secret: true})
	r := newHistoryReplica(t, api.Settings{})
	r.must(feedOn())
	if refusal := r.want(api.ErrConflict, secret).Refusal; !strings.HasSuffix(refusal.Message, `tenure kafka route set '/app/my keys/' ""`) {
		t.Errorf("the refusal is %q", refusal.Message)
	}
	r.must(route("/app/", "", false), secret)
	r.want(api.ErrConflict, route("/app/", "app", false))
	r.want(api.ErrConflict, &pb.Command{Op: &pb.Command_DeleteRoute{DeleteRoute: &pb.DeleteRoute{Prefix: "/app/"}}})
	r.must(route("/app/my keys/", "chosen", false), route("/app/", "app", false))

	late := newHistoryReplica(t, api.Settings{})
	if late.must(secret, feedOn()); late.View().Feed().Routes.Match("/app/my keys/db").Topic != "" {
		t.Errorf("a feed that was turned on later has the routes %v", late.View().Feed().Routes)
	}
}

func TestTheAuditLog(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{QuotaBytes: 1 << 20})
	own := func(cmd *pb.OwnershipCommand) *pb.Command { return cmd.Command() }
	join := func(lease string) *pb.Command {
		return own(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinMember{JoinMember: &pb.JoinMember{Name: "m", Id: "id", Lease: lease, Ttl: 1e9}}})
	}
	r.must(feedOn(), put("/k", "v"), join("first"), join("after a restart"))
	r.want(api.ErrNotFound, removeRule("/none/"))
	for _, cmd := range []*pb.Command{
		{Op: &pb.Command_CreateToken{CreateToken: &pb.Token{Name: "ci", Write: []string{"/a/"}}}}, {Op: &pb.Command_RevokeToken{RevokeToken: "ci"}},
		route("/a/", "", false), setRule(&pb.Rule{Prefix: "/a/", Secret: true}), removeRule("/a/"), forget(Scope{Key: "/k"}),
		own(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveMember{RemoveMember: &pb.RemoveMember{Name: "m", Id: "id"}}}),
	} {
		r.must(by("admin", "why", cmd))
	}
	var got []string
	for a := range r.restarted().View().Audit() {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(a.Number, a.Author, a.Message, a.Action, a.Subject, a.Detail)), " "))
	}
	want := []string{
		"9 admin why member_removed m", "8 admin why history_erased /k", "7 admin why rule_removed /a/", "6 admin why rule_set /a/ secret=true",
		`5 admin why route_set /a/ topic=""`, "4 admin why token_revoked ci", "3 admin why token_created ci write=/a/",
		"2 member_added m", "1 settings_changed quota_bytes=1048576",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}

	r.commitEach(maxAuditRecords, func(int) *pb.Command { return settle(api.Settings{QuotaBytes: 1 << 21}) })
	if kept := slices.Collect(r.View().Audit()); len(kept) != maxAuditRecords || kept[len(kept)-1].Number != 10 {
		t.Errorf("%d records are kept", len(kept))
	}
}

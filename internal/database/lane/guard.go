package lane

// Guard closes, in a fork, the ways out of a lane that privileges leave open:
// creating what is not listed, DROP CASCADE, foreign keys that cascade, and
// functions that run as their owner.
func (s *Scope) Guard() string {
	if s == nil {
		return ""
	}
	refuse := func(what string) string {
		return `RAISE insufficient_privilege USING MESSAGE = 'elfbot: ' || ` + what + ` || ' is outside the sandbox''s lane';`
	}
	function := func(name, returns, body string) string {
		return "CREATE FUNCTION " + GuardSchema + "." + name + "() RETURNS " + returns +
			" LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS " + Literal(body) + ";\n"
	}
	first := func(query string) string {
		return "DECLARE outside text; BEGIN FOR outside IN " + query + " LOOP " + refuse("outside") + " END LOOP; END"
	}
	const relations = "('table', 'view', 'materialized view', 'foreign table')"
	return "CREATE SCHEMA " + GuardSchema + ";\n" +
		function("created", "event_trigger", first(`SELECT object_identity FROM pg_event_trigger_ddl_commands()
			WHERE CASE WHEN object_type = 'schema' THEN NOT `+s.HoldsSchema("(parse_ident(object_identity))[1]")+`
			WHEN object_type IN `+relations+` THEN `+Ordinary("schema_name")+` AND NOT `+s.Holds("schema_name", RootName("objid"))+`
			ELSE `+Ordinary("schema_name")+` AND NOT `+s.HoldsSchema("schema_name")+` END`)) +
		function("dropped", "event_trigger", first(`SELECT object_identity FROM pg_event_trigger_dropped_objects()
			WHERE normal AND NOT is_temporary AND CASE
			WHEN object_type IN `+relations+` OR object_type IN ('table column', 'table constraint', 'trigger', 'policy', 'rule', 'default value')
			THEN `+Ordinary("address_names[1]")+` AND NOT `+s.Holds("address_names[1]", "address_names[1] || '.' || address_names[2]")+`
			ELSE `+Ordinary("schema_name")+` AND NOT `+s.HoldsSchema("schema_name")+` END`)) +
		function("cascaded", "trigger", "BEGIN "+refuse("TG_RELID::regclass::text")+" END") +
		Each(`SELECT DISTINCT format('CREATE TRIGGER elfbot_lane BEFORE UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION `+GuardSchema+`.cascaded()', c.oid::regclass)
			FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid AND c.relkind = 'r' JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE k.contype = 'f' AND NOT `+s.Holds("n.nspname", RootName("c.oid"))) +
		Each(`SELECT format('REVOKE EXECUTE ON ROUTINE %s FROM PUBLIC', p.oid::regprocedure) FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
			WHERE p.prosecdef AND `+Ordinary("n.nspname")+` AND NOT `+s.Holds("n.nspname", "NULL")) +
		"CREATE EVENT TRIGGER elfbot_created ON ddl_command_end EXECUTE FUNCTION " + GuardSchema + ".created();\n" +
		"CREATE EVENT TRIGGER elfbot_dropped ON sql_drop EXECUTE FUNCTION " + GuardSchema + ".dropped();\n"
}

// GuardSchema holds, in a fork, the functions that guard its lane.
const GuardSchema = "elfbot_lane"

BEGIN TRANSACTION;
CREATE TABLE accounts (
	address TEXT NOT NULL, 
	has_left BOOLEAN NOT NULL, 
	PRIMARY KEY (address)
);
INSERT INTO "accounts" VALUES('slack:u0bob',0);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE audit (
	seq INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	run_id TEXT, 
	body TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit" VALUES(1,'run.started','run_663d5bb9642b122314bd76f98a10b','{"at":"2026-12-30T08:31:26.633Z","kind":"run.started","run":"run_663d5bb9642b122314bd76f98a10b","caller":"agent","workflow":"waiting","definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","requesters":[]}','2350a47545474dfbcefe929f8747016988e51f587160932b498fdd08139a495d');
INSERT INTO "audit" VALUES(2,'request.opened','run_663d5bb9642b122314bd76f98a10b','{"at":"2026-12-30T08:31:26.633Z","kind":"request.opened","run":"run_663d5bb9642b122314bd76f98a10b","request":"req_663d5bb964acc589dcb7e89888514","step":"review","fingerprint":"571509c8a15b961608258fb2cbf8489bcd8d015c61bedbae76b8fb78c7445b8c","policy":"default","expires_at":"2026-12-31T08:31:26.633Z","requesters":[],"changes":[]}','09517e01a2e607bd6d2cd75336c85e0238fc1e8fef153226a5df36eb365eeffd');
INSERT INTO "audit" VALUES(3,'card.posted','run_663d5bb9642b122314bd76f98a10b','{"at":"2026-12-30T08:31:26.650Z","kind":"card.posted","run":"run_663d5bb9642b122314bd76f98a10b","request":"req_663d5bb964acc589dcb7e89888514","to":"slack:C0OPS","problem":null}','ad937e0992ecb5706fd013e134cb0654c55c831371f82019782a1ccd6487f6e9');
INSERT INTO "audit" VALUES(4,'run.started','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.652Z","kind":"run.started","run":"run_663d5bb968979a3064d9b2de07d8a","caller":"agent","workflow":"doubtful","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","requesters":[]}','b3638eb277f5afcc7b6384f9bf011a389ee807b68496c97c5f0cc18410a56b3a');
INSERT INTO "audit" VALUES(5,'request.opened','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.652Z","kind":"request.opened","run":"run_663d5bb968979a3064d9b2de07d8a","request":"req_663d5bb968d0054c3e7d6ecd211d3","step":"review","fingerprint":"304ee4859564d4df72d36f80f5c31dd66280d95c6fd91e172fd9fe3107ca8cc0","policy":"default","expires_at":"2026-12-31T08:31:26.652Z","requesters":[],"changes":[]}','53df0fade753c8e08bba6251b4efe91f6efbf84595065f219d9e9a703a419aba');
INSERT INTO "audit" VALUES(6,'card.posted','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.660Z","kind":"card.posted","run":"run_663d5bb968979a3064d9b2de07d8a","request":"req_663d5bb968d0054c3e7d6ecd211d3","to":"slack:C0OPS","problem":null}','28e49d5de0c56249b690a972e015228e064e720e24d51941f9115dfe04ee53c8');
INSERT INTO "audit" VALUES(7,'request.approved','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.689Z","kind":"request.approved","run":"run_663d5bb968979a3064d9b2de07d8a","request":"req_663d5bb968d0054c3e7d6ecd211d3","step":"review","fingerprint":"304ee4859564d4df72d36f80f5c31dd66280d95c6fd91e172fd9fe3107ca8cc0","policy":"default","expires_at":"2026-12-31T08:31:26.652Z","definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","summary":"","method":"POST","where":"http://shop.invalid/notify (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"看过了","problem":null}','894560108e09b9b1f52313cd453fb9e2c2521e7388419682f1c78717c3a38fe7');
INSERT INTO "audit" VALUES(8,'operation.recorded','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.689Z","kind":"operation.recorded","run":"run_663d5bb968979a3064d9b2de07d8a","operation":"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","step":"notify","intent_hash":"79264242df8e3c80c0a3779b4b2992e0ea7fdd4b2bc9362e818176dbe6a65617","method":"POST","where":"http://shop.invalid/notify (other)","approvals":["req_663d5bb968d0054c3e7d6ecd211d3"]}','79a9582fbec9e712feaf110b9ec98c23438b761b8712dac3b35d6fde265d6cd8');
INSERT INTO "audit" VALUES(9,'operation.sending','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.689Z","kind":"operation.sending","run":"run_663d5bb968979a3064d9b2de07d8a","operation":"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","step":"notify","tries":1}','39987b04a2a6cec6072aa8b596233e2aff3b0d8a0954905a6099b7f0023b4fdd');
INSERT INTO "audit" VALUES(10,'operation.unknown','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.703Z","kind":"operation.unknown","run":"run_663d5bb968979a3064d9b2de07d8a","operation":"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","step":"notify","tries":1,"status":500,"problem":"[500] Internal Server Error"}','5d2b31cabe5c0572f918eaf22e40331c3d4ec0615b1fa7647ad180ee4518212b');
INSERT INTO "audit" VALUES(11,'case.opened','run_663d5bb968979a3064d9b2de07d8a','{"at":"2026-12-30T08:31:26.703Z","kind":"case.opened","run":"run_663d5bb968979a3064d9b2de07d8a","case":"case_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","step":"notify","why":"unknown","version":1}','5ffe885f1583144c71ced8fd678ca4d630db37c417a2f646b8181ff953827e05');
INSERT INTO "audit" VALUES(12,'run.started','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.740Z","kind":"run.started","run":"run_663d5bb97e209338f591e642c8f61","caller":"agent","workflow":"saga","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","requesters":[]}','f584ba5718bc94ab9ace7da87d397af6780feaaadac41dcef73b2fdcc6010eb9');
INSERT INTO "audit" VALUES(13,'request.opened','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.740Z","kind":"request.opened","run":"run_663d5bb97e209338f591e642c8f61","request":"req_663d5bb97e987484afdf67bcf6d0b","step":"review","fingerprint":"9bca845f851c1f5f924184a98c0a269a3fff386c11b75ada3b44f54b884233eb","policy":"default","expires_at":"2026-12-31T08:31:26.740Z","requesters":[],"changes":[]}','45a88df7baa32fa952d92bbc38f22544e715ea746f1936257a9a9c161bfb972c');
INSERT INTO "audit" VALUES(14,'card.posted','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.751Z","kind":"card.posted","run":"run_663d5bb97e209338f591e642c8f61","request":"req_663d5bb97e987484afdf67bcf6d0b","to":"slack:C0OPS","problem":null}','e9f34d57481ab1a935b569d1179dd10315a82b9ccf6062b661bf9c00ab3090a4');
INSERT INTO "audit" VALUES(15,'request.approved','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.775Z","kind":"request.approved","run":"run_663d5bb97e209338f591e642c8f61","request":"req_663d5bb97e987484afdf67bcf6d0b","step":"review","fingerprint":"9bca845f851c1f5f924184a98c0a269a3fff386c11b75ada3b44f54b884233eb","policy":"default","expires_at":"2026-12-31T08:31:26.740Z","definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","summary":"","method":"POST","where":"http://shop.invalid/reserve (other)"},{"operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","summary":"","method":"POST","where":"http://shop.invalid/charge (other)"},{"operation":"op_663d5bb97e209338f591e642c8f61_097b833c8936","summary":"","method":"POST","where":"http://shop.invalid/ship (other)"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','39ae05d6bf646a1f056e6845d44aa673f136d4cc05c1d894fbb77a37eb79acad');
INSERT INTO "audit" VALUES(16,'operation.recorded','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.775Z","kind":"operation.recorded","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","step":"reserve","intent_hash":"a7a944282a645ca81946cb635899d03de99f72686ff9f2dfd8aefedff2160cb3","method":"POST","where":"http://shop.invalid/reserve (other)","approvals":["req_663d5bb97e987484afdf67bcf6d0b"]}','fad23028e0855c20124800de01cbcf24179b0c9785c68475f0df321e570285a4');
INSERT INTO "audit" VALUES(17,'operation.sending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.775Z","kind":"operation.sending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","step":"reserve","tries":1}','42804c959741558b4465a916ceba431d592b20a6fe94b0354f7c998030e5f6a3');
INSERT INTO "audit" VALUES(18,'operation.succeeded','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.782Z","kind":"operation.succeeded","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","step":"reserve","tries":1,"status":200,"problem":null}','1a506806933f493b52a6f38d53c84cdd7cc01154c3b264b75051a084f96452d4');
INSERT INTO "audit" VALUES(19,'operation.registered','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.782Z","kind":"operation.registered","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a_undo","step":"reserve","intent_hash":"550b5dc2443055875751a624e90205bea3fabe51d48e0460a4f52951c1da545f","method":"POST","where":"http://shop.invalid/undo-reserve (other)","approvals":["req_663d5bb97e987484afdf67bcf6d0b"]}','087df076069ed3d7fbd3a0f7564f3a994d87820555a75026969857620e6bd226');
INSERT INTO "audit" VALUES(20,'operation.recorded','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.782Z","kind":"operation.recorded","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","step":"charge","intent_hash":"de715db7c2024ae054ef8b0be567cc8c248bb6663a076404fd6959b55624ef85","method":"POST","where":"http://shop.invalid/charge (other)","approvals":["req_663d5bb97e987484afdf67bcf6d0b"]}','c32b617b94eff62db97777dd7574bde537ef8124b5506779843f0ab50ca44598');
INSERT INTO "audit" VALUES(21,'operation.sending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.782Z","kind":"operation.sending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","step":"charge","tries":1}','0622318a8a74270cc1b05ddadb3fd5acfb793c90435e7287b141c67e783f0eba');
INSERT INTO "audit" VALUES(22,'operation.succeeded','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.791Z","kind":"operation.succeeded","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","step":"charge","tries":1,"status":200,"problem":null}','1810f9c642eb6b31520cdcc657607e7f2696daf99745b79f609500911f1e9ab7');
INSERT INTO "audit" VALUES(23,'operation.registered','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.791Z","kind":"operation.registered","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2_undo","step":"charge","intent_hash":"6a4d5d99e6ce0f7d6c7d9491806f021a50bfdc4acccb852b1ba0a5282703aa29","method":"POST","where":"http://shop.invalid/undo-charge (other)","approvals":["req_663d5bb97e987484afdf67bcf6d0b"]}','0b0624ea315e26320c289b661c7d8da7dfb4376983ede72200ecbabd4b5acb12');
INSERT INTO "audit" VALUES(24,'operation.recorded','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.791Z","kind":"operation.recorded","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_097b833c8936","step":"ship","intent_hash":"e1247093f18d58831921cce3efa44e10c6298e6d7f35c42dee574d4ae2832d06","method":"POST","where":"http://shop.invalid/ship (other)","approvals":["req_663d5bb97e987484afdf67bcf6d0b"]}','3dce2f3285ed76fc0837256a41427fd06f55427b6deb9f9369965ea3306b9ea3');
INSERT INTO "audit" VALUES(25,'operation.sending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.791Z","kind":"operation.sending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_097b833c8936","step":"ship","tries":1}','b04d488d4969aec30d43410b7c951a333174d24e1a949d7783ff5062ee594369');
INSERT INTO "audit" VALUES(26,'operation.failed','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.803Z","kind":"operation.failed","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_097b833c8936","step":"ship","tries":1,"status":422,"problem":"[422] Unprocessable Entity"}','7863d3981d0bdaf6968fe80a11ebac07ada602ad57b49df0bdf3100a1a74bcd7');
INSERT INTO "audit" VALUES(27,'operation.pending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.803Z","kind":"operation.pending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2_undo","step":"charge","tries":0}','166e617eaf20f3b30ab95834aa10f0c9fa6eede94d6525adb2913cc55efd1bc7');
INSERT INTO "audit" VALUES(28,'operation.sending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.809Z","kind":"operation.sending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2_undo","step":"charge","tries":1}','d11189d6030364aad2761758c8871d472b6bb55af2a02a096b157b74db35bc52');
INSERT INTO "audit" VALUES(29,'operation.succeeded','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.817Z","kind":"operation.succeeded","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2_undo","step":"charge","tries":1,"status":200,"problem":null}','2bf1967384a5d69e8bf62e945e66b8b857aefa872b8d92ad2268123ed7d604ce');
INSERT INTO "audit" VALUES(30,'operation.pending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.817Z","kind":"operation.pending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a_undo","step":"reserve","tries":0}','e92b1c9512ad445ec598f7099a95936ddb551d20b23754150f2ff2e9b428a42c');
INSERT INTO "audit" VALUES(31,'operation.sending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.823Z","kind":"operation.sending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a_undo","step":"reserve","tries":1}','e5a8dc75d52cb010c295f457bbd687808cf52e4dd037e7bb0980b75ddcd8c242');
INSERT INTO "audit" VALUES(32,'operation.pending','run_663d5bb97e209338f591e642c8f61','{"at":"2026-12-30T08:31:26.830Z","kind":"operation.pending","run":"run_663d5bb97e209338f591e642c8f61","operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a_undo","step":"reserve","tries":1,"status":503,"problem":"[503] Service Unavailable"}','2e6114c35a7733898997e0da649bf6b025813fbae7ebfa5cf24ba335c22f216f');
INSERT INTO "audit" VALUES(33,'run.started','run_663d5bb99de2397f8c753ea57431b','{"at":"2026-12-30T08:31:26.864Z","kind":"run.started","run":"run_663d5bb99de2397f8c753ea57431b","caller":"agent","workflow":"action:rotate","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","requesters":[]}','b76cb1a6425b39aca6cf02522793b742157d2f6b4f1a7c9bf882cddf48f0d260');
INSERT INTO "audit" VALUES(34,'request.opened','run_663d5bb99de2397f8c753ea57431b','{"at":"2026-12-30T08:31:26.864Z","kind":"request.opened","run":"run_663d5bb99de2397f8c753ea57431b","request":"req_663d5bb99e5094078bf7687c1fe3e","step":"review","fingerprint":"29d9930e337d90f655942afb7ea4b26c23e930242f8f8b1144632de527cb92b9","policy":"default","expires_at":"2026-12-31T08:31:26.864Z","requesters":[],"changes":[]}','99d627aae07efc15bfbfa48096274f8935cac08565275cee3ee9c3cc01986eba');
INSERT INTO "audit" VALUES(35,'card.posted','run_663d5bb99de2397f8c753ea57431b','{"at":"2026-12-30T08:31:26.882Z","kind":"card.posted","run":"run_663d5bb99de2397f8c753ea57431b","request":"req_663d5bb99e5094078bf7687c1fe3e","to":"slack:C0OPS","problem":null}','676e679d6ebb0e58c0acd75e874c8b70b90129d5df2f559a87fe4e5734a1d9fe');
INSERT INTO "audit" VALUES(36,'request.approved','run_663d5bb99de2397f8c753ea57431b','{"at":"2026-12-30T08:31:26.897Z","kind":"request.approved","run":"run_663d5bb99de2397f8c753ea57431b","request":"req_663d5bb99e5094078bf7687c1fe3e","step":"review","fingerprint":"29d9930e337d90f655942afb7ea4b26c23e930242f8f8b1144632de527cb92b9","policy":"default","expires_at":"2026-12-31T08:31:26.864Z","definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","state_version":0,"actions":[{"operation":"op_663d5bb99de2397f8c753ea57431b_4391e6ad96d3","summary":"","method":"CALL","where":"rotate"}],"actor":{"principal":"bob","via":"api","credential":"bob"},"person":"bob","roles":["operator"],"entitled_as":"bob","on_behalf_of":null,"stage":0,"decision":"approve","reason":"","problem":null}','e75f04bde815eac8b9d480daeeb49af279d3b4bfd61d77ffe8dd45fb9de55193');
INSERT INTO "audit" VALUES(37,'operation.recorded','run_663d5bb99de2397f8c753ea57431b','{"at":"2026-12-30T08:31:26.897Z","kind":"operation.recorded","run":"run_663d5bb99de2397f8c753ea57431b","operation":"op_663d5bb99de2397f8c753ea57431b_4391e6ad96d3","step":"act","intent_hash":"1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd","method":"CALL","where":"rotate","approvals":["req_663d5bb99e5094078bf7687c1fe3e"]}','3690ba03f00972431b3043defc7779fcd61ea18191ce965ca2966016223d41fb');
CREATE TABLE audit_head (
	id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_head" VALUES(1,37,'3690ba03f00972431b3043defc7779fcd61ea18191ce965ca2966016223d41fb');
CREATE TABLE cases (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	history TEXT NOT NULL, 
	opened_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "cases" VALUES('case_663d5bb968979a3064d9b2de07d8a_894d35c1db3e','run_663d5bb968979a3064d9b2de07d8a','open','unknown',1,'[]',1.79861948670323061943e+09);
CREATE TABLE definitions (
	hash TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "definitions" VALUES('8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9','name: Test
triggers: [{type: manual}]

steps:
  - {name: review, type: waitForApproval, with: {message: Go ahead?}}
  - {name: notify, type: http, connector-id: other, with: {method: POST, path: /notify, body: {}}}');
INSERT INTO "definitions" VALUES('3f7966239123aee8301c9b1fd27cc2411c22abef9c104fd6ce8f8192d7d66edd','
name: Report
triggers:
  - type: manual
    inputs: {properties: {draft: {type: string, default: Sales rose 4%.}}}
steps:
  - name: review
    type: waitForInput
    with:
      message: "## Publish this report?\n{{ inputs.draft }}"
      schema:
        properties: {approved: {type: boolean}, notes: {type: string, maxLength: 200}}
        required: [approved]
  - name: publish
    type: http
    connector-id: group
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: "{{ inputs.draft }}\n-- {{ steps.review.output.respondedBy }}: {{ steps.review.output.notes }}"
          mentioned_list: ["@all"]
');
INSERT INTO "definitions" VALUES('1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43','name: Test
triggers: [{type: manual}]

steps:
  - {name: review, type: waitForApproval, with: {message: Go ahead?}}
  - {name: reserve, type: http, connector-id: other, with: {method: POST, path: /reserve, body: {}}, compensate: {with: {method: POST, path: /undo-reserve}, }}
  - {name: charge, type: http, connector-id: other, with: {method: POST, path: /charge, body: {}}, compensate: {with: {method: POST, path: /undo-charge}, }}
  - {name: ship, type: http, connector-id: other, with: {method: POST, path: /ship, body: {}}}');
INSERT INTO "definitions" VALUES('a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec','name: Test
triggers: [{type: manual}]

steps:
  - {name: review, type: waitForApproval, with: {message: Go ahead?}}
  - {name: publish, type: http, connector-id: other, with: {method: POST, path: /publish, body: {text: 周报}}}');
INSERT INTO "definitions" VALUES('51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3','{
 "name": "rotate",
 "triggers": [
  {
   "type": "manual"
  }
 ],
 "inputs": {
  "type": "object",
  "properties": {
   "token": {
    "if": {
     "type": "string",
     "pattern": "^\\[secret [0-9a-f]{32}\\]$"
    },
    "else": {
     "const": "its fingerprint (to change a secret, cancel and ask again)"
    }
   }
  }
 },
 "steps": [
  {
   "name": "review",
   "type": "waitForApproval",
   "timeout": "86400s",
   "with": {
    "message": "{{ metadata.title }}\n{{ metadata.message }}",
    "policy": null,
    "editable": []
   }
  },
  {
   "name": "act",
   "type": "claim",
   "timeout": "86400s",
   "effect": {
    "outcome-timeout": "3600s"
   }
  }
 ]
}');
CREATE TABLE delegations (
	id TEXT NOT NULL, 
	grantor TEXT NOT NULL, 
	delegate TEXT NOT NULL, 
	policies TEXT NOT NULL, 
	ends_at DOUBLE NOT NULL, seal TEXT, through_chat BOOLEAN, 
	PRIMARY KEY (id)
);
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	address TEXT NOT NULL, 
	personal BOOLEAN NOT NULL, 
	purpose TEXT NOT NULL, 
	state TEXT NOT NULL, 
	memo TEXT NOT NULL, 
	problem TEXT, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "deliveries" VALUES('req_663d5bb964acc589dcb7e89888514-03d668b75b0d','req_663d5bb964acc589dcb7e89888514','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798619486.649202","look":"8470ace3a43a271b"}',NULL,1.79861948663338923459e+09);
INSERT INTO "deliveries" VALUES('req_663d5bb968d0054c3e7d6ecd211d3-c1a2f2f8c84d','req_663d5bb968d0054c3e7d6ecd211d3','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798619486.659723","look":"86aa7c61f2518d10"}',NULL,1.79861948665274643897e+09);
INSERT INTO "deliveries" VALUES('req_663d5bb97e987484afdf67bcf6d0b-0bcab4e19468','req_663d5bb97e987484afdf67bcf6d0b','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798619486.750036","look":"edb87b24af83e9e9"}',NULL,1.79861948674093508719e+09);
INSERT INTO "deliveries" VALUES('req_663d5bb99e5094078bf7687c1fe3e-bb99d1fb62ca','req_663d5bb99e5094078bf7687c1fe3e','slack:C0OPS',0,'ask','posted','{"channel":"C0OPS","ts":"1798619486.881576","look":"7107b5e058f2c019"}',NULL,1.79861948686497163775e+09);
CREATE TABLE nonces (
	system TEXT NOT NULL, 
	nonce TEXT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (system, nonce)
);
CREATE TABLE operations (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	step TEXT NOT NULL, 
	state TEXT NOT NULL, 
	"plan" TEXT NOT NULL, 
	intent_hash TEXT NOT NULL, 
	tries TEXT NOT NULL, 
	receipt TEXT, 
	outcome TEXT, 
	created_at DOUBLE NOT NULL, seal TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "operations" VALUES('op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e','run_663d5bb968979a3064d9b2de07d8a','notify','unknown','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/notify","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/notify (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[],"format":"plain"},"is_write":true,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb968d0054c3e7d6ecd211d3"],"amended_since":[],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','79264242df8e3c80c0a3779b4b2992e0ea7fdd4b2bc9362e818176dbe6a65617','{"sent":1,"failures":1,"part":0,"in_doubt":true,"looks":0,"has_case":true,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":null,"gave_up":false,"lands_by":1798619576.7032306,"answered":1}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[500] Internal Server Error","details":{"status":500,"statusText":"Internal Server Error","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{},"evidence":{"reply":{"status":500,"statusText":"Internal Server Error","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}},"problem":"[500] Internal Server Error","lookup":null,"report":null,"disputed":false}}',1.79861948668934655192e+09,'cd98771f.97056f4423f7e8f99f0bd378fa5d8def.138e8d9927983fcedd13fc78c2e72815');
INSERT INTO "operations" VALUES('op_663d5bb97e209338f591e642c8f61_701f2e8d384a','run_663d5bb97e209338f591e642c8f61','reserve','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/reserve","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/reserve (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[],"format":"plain"},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb97e987484afdf67bcf6d0b"],"amended_since":[],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-reserve","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','a7a944282a645ca81946cb635899d03de99f72686ff9f2dfd8aefedff2160cb3','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":null,"gave_up":false,"lands_by":null,"answered":1}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{},"evidence":{"reply":null,"problem":"","lookup":null,"report":null,"disputed":false}}',1.79861948677527737619e+09,'cd98771f.aee5001e00b0ce9b280d81ca0147b608.6c9b3e3d7d54746ce7ec92edb56aadfb');
INSERT INTO "operations" VALUES('op_663d5bb97e209338f591e642c8f61_701f2e8d384a_undo','run_663d5bb97e209338f591e642c8f61','reserve','pending','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-reserve","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-reserve (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[],"format":"plain"},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb97e987484afdf67bcf6d0b"],"amended_since":[],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":1,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','550b5dc2443055875751a624e90205bea3fabe51d48e0460a4f52951c1da545f','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":1798705886.83014,"gave_up":false,"lands_by":null,"answered":1}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[503] Service Unavailable","details":{"status":503,"statusText":"Service Unavailable","headers":{"retry-after":"200","content-type":"application/json; charset=utf-8","content-length":"2","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{}}},"voided":null,"changes":[],"fresh_reads":{},"evidence":{"reply":{"status":503,"statusText":"Service Unavailable","headers":{"retry-after":"200","content-type":"application/json; charset=utf-8","content-length":"2","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{}},"problem":"[503] Service Unavailable","lookup":null,"report":null,"disputed":false}}',1.79861948678237080576e+09,'cd98771f.685a25d5af062143c13227a5ba44bbda.a77ef8a8d2f914a03234c869b233c59d');
INSERT INTO "operations" VALUES('op_663d5bb97e209338f591e642c8f61_e9da17c76dc2','run_663d5bb97e209338f591e642c8f61','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/charge","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/charge (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[],"format":"plain"},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb97e987484afdf67bcf6d0b"],"amended_since":[],"watches":[],"lookup":null,"handler":{"connector":"other","params":{"url":null,"path":"/undo-charge","method":"POST","headers":{},"query":{},"body":null},"timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"lookup":null},"undoes":null,"child":null,"launched_by":null}','de715db7c2024ae054ef8b0be567cc8c248bb6663a076404fd6959b55624ef85','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":null,"gave_up":false,"lands_by":null,"answered":1}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{},"evidence":{"reply":null,"problem":"","lookup":null,"report":null,"disputed":false}}',1.79861948678237080576e+09,'cd98771f.8bde26ecb4a6fd4e740a09a2a68b53e0.68298303b62d12f3401c0b2dc8a1aaca');
INSERT INTO "operations" VALUES('op_663d5bb97e209338f591e642c8f61_e9da17c76dc2_undo','run_663d5bb97e209338f591e642c8f61','charge','succeeded','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/undo-charge","headers":{},"bodies":[null],"where":"http://shop.invalid/undo-charge (other)","text":"","mentions":[],"lane":"connector:other","rate_limits":[],"format":"plain"},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb97e987484afdf67bcf6d0b"],"amended_since":[],"watches":[],"lookup":null,"handler":null,"undoes":{"operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","result":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"ordering":{"priority":0,"after":[],"independent":false},"notify":[],"rank":2,"only_a_notice":false,"problem":""},"child":null,"launched_by":null}','6a4d5d99e6ce0f7d6c7d9491806f021a50bfdc4acccb852b1ba0a5282703aa29','{"sent":1,"failures":0,"part":1,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":null,"gave_up":false,"lands_by":null,"answered":1}',NULL,'{"response":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"voided":null,"changes":[],"fresh_reads":{},"evidence":{"reply":null,"problem":"","lookup":null,"report":null,"disputed":false}}',1.79861948679119348524e+09,'cd98771f.13d335f0744e49920039a68775d5033d.f9341e8f096c78db47b98528be94b11c');
INSERT INTO "operations" VALUES('op_663d5bb97e209338f591e642c8f61_097b833c8936','run_663d5bb97e209338f591e642c8f61','ship','failed','{"call":{"connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","path":"/ship","headers":{"Content-Type":"application/json"},"bodies":["{}"],"where":"http://shop.invalid/ship (other)","text":"{}","mentions":[],"lane":"connector:other","rate_limits":[],"format":"plain"},"is_write":true,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","timeout":30.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb97e987484afdf67bcf6d0b"],"amended_since":[],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','e1247093f18d58831921cce3efa44e10c6298e6d7f35c42dee574d4ae2832d06','{"sent":1,"failures":1,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":null,"gave_up":false,"lands_by":null,"answered":1}',NULL,'{"response":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"voided":null,"changes":[],"fresh_reads":{},"evidence":{"reply":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}},"problem":"[422] Unprocessable Entity","lookup":null,"report":null,"disputed":false}}',1.79861948679119348524e+09,'cd98771f.f38d1ad2663450c73ce91d5d545ef19a.908cbc09510f8f53d008db0e2fec9b9e');
INSERT INTO "operations" VALUES('op_663d5bb99de2397f8c753ea57431b_4391e6ad96d3','run_663d5bb99de2397f8c753ea57431b','act','pending','{"call":{"connector":null,"target":"rotate","method":"CALL","path":"","headers":{},"bodies":[null],"where":"rotate","text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"lane":"callers","rate_limits":[]},"is_write":true,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","timeout":86400.0,"backoff":{"retries":5,"delay":1.0,"multiplier":2.0,"longest":300.0,"jitter":false,"condition":null},"succeeded_when":null,"refused_when":null,"on_unknown":"hold","outcome_timeout":3600.0,"irreversible":false,"hold":false,"correctable":[],"facts":{},"approvals":["req_663d5bb99e5094078bf7687c1fe3e"],"amended_since":[],"watches":[],"lookup":null,"handler":null,"undoes":null,"child":null,"launched_by":null}','1b74294e0713a390dfa5193cec6371bdc26772a4aa87dd1363c090e9226580cd','{"sent":0,"failures":0,"part":0,"in_doubt":false,"looks":0,"has_case":false,"conceded":false,"restored_at_try":null,"patient":true,"retry_until":null,"gave_up":false,"lands_by":null,"answered":0}',NULL,'{"response":null,"error":null,"voided":null,"changes":[],"fresh_reads":{}}',1.7986194868974635601e+09,'cd98771f.a91a929599c5f54e98ebd664f8782f36.fa301864c4242c2d1560242e8addc3be');
CREATE TABLE outbox (
	id TEXT NOT NULL, 
	receiver TEXT NOT NULL, 
	type TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, seal TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE requests (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	policy TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	intent TEXT NOT NULL, 
	question TEXT NOT NULL, 
	ballot TEXT NOT NULL, 
	progress TEXT, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	closed_at DOUBLE, seal TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "requests" VALUES('req_663d5bb964acc589dcb7e89888514','run_663d5bb9642b122314bd76f98a10b',1,'pending','default','571509c8a15b961608258fb2cbf8489bcd8d015c61bedbae76b8fb78c7445b8c','{"run":"run_663d5bb9642b122314bd76f98a10b","step":"review","step_run":"run_663d5bb9642b122314bd76f98a10b-1","state_version":0,"definition_hash":"a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["publish"],"values":{},"watched":{},"actions":[{"step":"publish","operation_id":"op_663d5bb9642b122314bd76f98a10b_88273a824706","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/publish (other)","headers":{"Content-Type":"application/json"},"text":"{\n  \"text\": \"周报\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false,"slots":[]}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[],"stage":0,"stage_began_at":1798619486.6333892,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":"","undoes":[]}',NULL,1.79861948663338923459e+09,1.79870588663338923452e+09,NULL,'cd98771f.c7ddb21c751d4a69017c12351fae4279.0fbab181edcb5704565bf43ee63b9be5.cf1cbb66a638b4860a516671fb74850e.35dcf40312e6170283d195f9bbe63ae1');
INSERT INTO "requests" VALUES('req_663d5bb968d0054c3e7d6ecd211d3','run_663d5bb968979a3064d9b2de07d8a',1,'approved','default','304ee4859564d4df72d36f80f5c31dd66280d95c6fd91e172fd9fe3107ca8cc0','{"run":"run_663d5bb968979a3064d9b2de07d8a","step":"review","step_run":"run_663d5bb968979a3064d9b2de07d8a-1","state_version":0,"definition_hash":"8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["notify"],"values":{},"watched":{},"actions":[{"step":"notify","operation_id":"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/notify (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false,"slots":[]}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true,"notes":"看过了"},"note":"看过了","nonce":null,"at":1798619486.6893466}],"stage":0,"stage_began_at":1798619486.6527464,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":"","undoes":[]}','{"result":"unknown","steps":{"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error","retry_until":null}',1.79861948665274643897e+09,1.79870588665274643903e+09,1.79861948668934655192e+09,'cd98771f.2492b93f1feb6b3ff619205c442b6914.f7c9a75446d806f88aa6c3c78fa19eec.d90d80600e3fe7e991f702f9c101175e.d026707f2c0be34e92c7c641156d9c9c');
INSERT INTO "requests" VALUES('req_663d5bb97e987484afdf67bcf6d0b','run_663d5bb97e209338f591e642c8f61',1,'approved','default','9bca845f851c1f5f924184a98c0a269a3fff386c11b75ada3b44f54b884233eb','{"run":"run_663d5bb97e209338f591e642c8f61","step":"review","step_run":"run_663d5bb97e209338f591e642c8f61-1","state_version":0,"definition_hash":"1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"4aa5e7d0eac6986e9ba4de41b878e1db723692136615b903066a3b44d0f910fd","covered_steps":["reserve","charge","ship"],"values":{},"watched":{},"actions":[{"step":"reserve","operation_id":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/reserve (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-reserve (other)","conditional":false,"repeated":false,"slots":[]},{"step":"charge","operation_id":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/charge (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"compensated","undo_by":"POST http://shop.invalid/undo-charge (other)","conditional":false,"repeated":false,"slots":[]},{"step":"ship","operation_id":"op_663d5bb97e209338f591e642c8f61_097b833c8936","summary":"","connector":"other","target":"6e9e41374ca6a4144ab891d8a01a043a","method":"POST","where":"http://shop.invalid/ship (other)","headers":{"Content-Type":"application/json"},"text":"{}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false,"slots":[]}],"on_decline":[]}','{"workflow":"Test","requester":"agent","title":"Go ahead?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798619486.7752774}],"stage":0,"stage_began_at":1798619486.740935,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":"","undoes":[]}','{"result":"retrying","steps":{"op_663d5bb97e209338f591e642c8f61_097b833c8936":["ship","failed"],"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2":["charge","undone"],"op_663d5bb97e209338f591e642c8f61_701f2e8d384a":["reserve","undo-retrying"]},"problem":"[503] Service Unavailable","retry_until":1798705886.83014}',1.79861948674093508719e+09,1.79870588674093508725e+09,1.79861948677527737619e+09,'cd98771f.92aa04384430fcbf2d9cb2a124a5d6a9.c38b294a207b69232d792cf4f788088a.b37b87fba2c621017247a3cf58587173.28a4c12372170e1388204e2919a0952a');
INSERT INTO "requests" VALUES('req_663d5bb99e5094078bf7687c1fe3e','run_663d5bb99de2397f8c753ea57431b',1,'approved','default','29d9930e337d90f655942afb7ea4b26c23e930242f8f8b1144632de527cb92b9','{"run":"run_663d5bb99de2397f8c753ea57431b","step":"review","step_run":"run_663d5bb99de2397f8c753ea57431b-1","state_version":0,"definition_hash":"51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3","policy":"default","policy_hash":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","question_hash":"a68d4e63d07775894ce740e3015f2c2210ba6dbf27a34e5ae9928522a9b5d82b","covered_steps":["act"],"values":{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"}},"watched":{},"actions":[{"step":"act","operation_id":"op_663d5bb99de2397f8c753ea57431b_4391e6ad96d3","summary":"","connector":null,"target":"rotate","method":"CALL","where":"rotate","headers":{},"text":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}","mentions":[],"cost":"","undo":"none","undo_by":"","conditional":false,"repeated":false,"slots":[]}],"on_decline":[]}','{"workflow":"rotate","requester":"agent","title":"Refund A1?","evidence":"","is_approval":true,"form":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]},"approve_label":null,"reject_label":null,"editable":{},"changes":[]}','{"requesters":[],"also_notify":{},"votes":[{"actor":{"principal":"bob","via":"api","credential":"bob"},"who":"bob","name":"bob","seat":"bob","basis":"bob","stage":0,"approved":true,"answer":{"approved":true},"note":"","nonce":null,"at":1798619486.8974636}],"stage":0,"stage_began_at":1798619486.8649716,"asked":true,"escalated":false,"reminded_at":null,"edited":false,"changes":[],"problem":"","undoes":[]}','{"result":"unclaimed","steps":{},"problem":"","retry_until":null}',1.79861948686497163775e+09,1.79870588686497163768e+09,1.7986194868974635601e+09,'cd98771f.e911ef81775c3295cba7724e9a27a408.eca9a56c73037fc93aea93be95d2a2bd.b37b87fba2c621017247a3cf58587173.62ed76f412bdf7397e1b7f5dde488f01');
CREATE TABLE runs (
	id TEXT NOT NULL, 
	workflow_id TEXT NOT NULL, 
	definition_hash TEXT NOT NULL, 
	status TEXT NOT NULL, 
	outcome TEXT, 
	error TEXT, 
	started_by TEXT NOT NULL, 
	triggered_by TEXT NOT NULL, 
	idempotency_key TEXT, 
	body_hash TEXT, 
	concurrency_key TEXT, 
	checkpoint TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	pruned_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('run_663d5bb9642b122314bd76f98a10b','waiting','a9fbd0dd547e8e094672bf962e01f8c632d001264e083cc65945c639f71562ec','waiting_for_input',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{},"variables":{},"cursor":{"step":{"guard":true,"position":1}},"positions":1,"live":{"1":{"position":1,"name":"review","type":"waitForApproval","status":"waiting_for_input","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":null,"error":null,"withheld":false,"operation":null,"started_at":1798619486.6333892,"finished_at":null}},"choices":{},"reads":{},"doubts":[],"grants":[],"declines":[],"iterations":{},"last_loop":null,"asking":{"step":"review","request_id":"req_663d5bb964acc589dcb7e89888514","again":false},"requests":1,"epoch":0,"cards":{},"cards_to_save":[],"compensations":0,"early_reports":{},"skipped":[],"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null,"may_hold_masks":false}',1,1.79861948663338923459e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663d5bb968979a3064d9b2de07d8a','doubtful','8413eaee5eac740c96bf375e8dbda41719e5a5c284bf920fb49b4092dcab1fe9','waiting',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-30T08:31:26.689Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"notify","type":"http","status":"waiting","input":{"method":"POST","url":"http://shop.invalid/notify (other)","body":"{}"},"output":null,"error":null,"withheld":false,"operation":"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e","started_at":1798619486.6893466,"finished_at":null}},"choices":{},"reads":{},"doubts":[],"grants":[{"step":"review","step_run":"run_663d5bb968979a3064d9b2de07d8a-1","request_id":"req_663d5bb968d0054c3e7d6ecd211d3","verdict":"approved","path":[],"names":{},"amended":[]}],"declines":[],"iterations":{},"last_loop":null,"asking":null,"requests":1,"epoch":0,"cards":{"req_663d5bb968d0054c3e7d6ecd211d3":{"result":"unknown","steps":{"op_663d5bb968979a3064d9b2de07d8a_894d35c1db3e":["notify","unknown"]},"problem":"[500] Internal Server Error","retry_until":null}},"cards_to_save":[],"compensations":0,"early_reports":{},"skipped":[],"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null,"may_hold_masks":false}',3,1.79861948665274643897e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663d5bb97e209338f591e642c8f61','saga','1dc6683f0da9c353f74372e2240549a9a912d0352c0802bd02218b77cf08db43','running',NULL,NULL,'agent','manual',NULL,NULL,NULL,'{"inputs":{},"metadata":{},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-30T08:31:26.775Z","channel":"api"}},"reserve":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"charge":{"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}}},"ship":{"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}}}},"variables":{},"cursor":{"at":3,"step":{"guard":true,"position":4,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"fallback":{}}},"positions":4,"live":{},"choices":{},"reads":{},"doubts":[],"grants":[{"step":"review","step_run":"run_663d5bb97e209338f591e642c8f61-1","request_id":"req_663d5bb97e987484afdf67bcf6d0b","verdict":"approved","path":[],"names":{},"amended":[]}],"declines":[],"iterations":{},"last_loop":null,"asking":null,"requests":1,"epoch":0,"cards":{"req_663d5bb97e987484afdf67bcf6d0b":{"result":"retrying","steps":{"op_663d5bb97e209338f591e642c8f61_097b833c8936":["ship","failed"],"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2":["charge","undone"],"op_663d5bb97e209338f591e642c8f61_701f2e8d384a":["reserve","undo-retrying"]},"problem":"[503] Service Unavailable","retry_until":1798705886.83014}},"cards_to_save":[],"compensations":2,"early_reports":{},"skipped":[],"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":{"status":"failed","outcome":"failed","error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"compensate":true,"forced":false},"outputs":null,"not_undone":[],"restored":null,"may_hold_masks":false}',7,1.79861948674093508719e+09,NULL,NULL);
INSERT INTO "runs" VALUES('run_663d5bb99de2397f8c753ea57431b','action:rotate','51c7c450ea219815944ac3dcbd9a1860cb8572b0d362af589094d0ae981fc8a3','running',NULL,NULL,'agent','approval',NULL,NULL,NULL,'{"inputs":{"token":"[secret 2d010f91182d5528ac04fb40d48f79de]"},"metadata":{"title":"Refund A1?","message":"","secret":["token"],"policy":null,"editable":[]},"requesters":[],"steps":{"review":{"output":{"approved":true,"response":{"approved":true},"respondedBy":"bob","respondedAt":"2026-12-30T08:31:26.897Z","channel":"api"}}},"variables":{},"cursor":{"at":1,"step":{"guard":true,"position":2}},"positions":2,"live":{"2":{"position":2,"name":"act","type":"claim","status":"running","input":{"method":"CALL","url":"rotate","body":"{\n  \"token\": \"[secret 2d010f91182d5528ac04fb40d48f79de]\"\n}"},"output":null,"error":null,"withheld":false,"operation":"op_663d5bb99de2397f8c753ea57431b_4391e6ad96d3","started_at":1798619486.8974636,"finished_at":null}},"choices":{},"reads":{},"doubts":[],"grants":[{"step":"review","step_run":"run_663d5bb99de2397f8c753ea57431b-1","request_id":"req_663d5bb99e5094078bf7687c1fe3e","verdict":"approved","path":[],"names":{},"amended":[]}],"declines":[],"iterations":{},"last_loop":null,"asking":null,"requests":1,"epoch":0,"cards":{"req_663d5bb99e5094078bf7687c1fe3e":{"result":"unclaimed","steps":{},"problem":"","retry_until":null}},"cards_to_save":[],"compensations":0,"early_reports":{},"skipped":[],"wake_at":null,"queued_until":null,"parent":null,"awaited_by":null,"ending":null,"outputs":null,"not_undone":[],"restored":null,"may_hold_masks":false}',2,1.79861948686497163775e+09,NULL,NULL);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	person TEXT NOT NULL, 
	method TEXT NOT NULL, 
	account TEXT, 
	credentials TEXT NOT NULL, 
	authenticated_at DOUBLE, 
	address TEXT NOT NULL, 
	browser TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, seal TEXT, 
	PRIMARY KEY (digest)
);
CREATE TABLE sign_in_trips (
	digest TEXT NOT NULL, 
	way_back TEXT NOT NULL, 
	again BOOLEAN NOT NULL, 
	began_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE step_runs (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (run_id, position)
);
INSERT INTO "step_runs" VALUES('run_663d5bb968979a3064d9b2de07d8a',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798619486.6527464,"finished_at":1798619486.6893466}');
INSERT INTO "step_runs" VALUES('run_663d5bb97e209338f591e642c8f61',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Go ahead?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798619486.740935,"finished_at":1798619486.7752774}');
INSERT INTO "step_runs" VALUES('run_663d5bb97e209338f591e642c8f61',2,'{"position":2,"name":"reserve","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/reserve (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_663d5bb97e209338f591e642c8f61_701f2e8d384a","started_at":1798619486.7752774,"finished_at":1798619486.7823708}');
INSERT INTO "step_runs" VALUES('run_663d5bb97e209338f591e642c8f61',3,'{"position":3,"name":"charge","type":"http","status":"completed","input":{"method":"POST","url":"http://shop.invalid/charge (other)","body":"{}"},"output":{"status":200,"statusText":"OK","headers":{"content-type":"application/json; charset=utf-8","content-length":"12","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":true}},"error":null,"withheld":false,"operation":"op_663d5bb97e209338f591e642c8f61_e9da17c76dc2","started_at":1798619486.7823708,"finished_at":1798619486.7911935}');
INSERT INTO "step_runs" VALUES('run_663d5bb97e209338f591e642c8f61',4,'{"position":4,"name":"ship","type":"http","status":"failed","input":{"method":"POST","url":"http://shop.invalid/ship (other)","body":"{}"},"output":null,"error":{"type":"ConnectorExecutionError","message":"[422] Unprocessable Entity","details":{"status":422,"statusText":"Unprocessable Entity","headers":{"content-type":"application/json; charset=utf-8","content-length":"13","date":"Wed, 30 Dec 2026 08:31:26 GMT","server":"Python/3.11 aiohttp/3.14.5"},"data":{"ok":false}}},"withheld":false,"operation":"op_663d5bb97e209338f591e642c8f61_097b833c8936","started_at":1798619486.7911935,"finished_at":1798619486.8034303}');
INSERT INTO "step_runs" VALUES('run_663d5bb99de2397f8c753ea57431b',1,'{"position":1,"name":"review","type":"waitForApproval","status":"completed","input":{"message":"Refund A1?","schema":{"type":"object","properties":{"approved":{"type":"boolean"},"notes":{"type":"string","maxLength":3000}},"required":["approved"]}},"output":{"response":{"approved":true},"respondedBy":"bob"},"error":null,"withheld":false,"operation":null,"started_at":1798619486.8649716,"finished_at":1798619486.8974636}');
CREATE TABLE switches (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "switches" VALUES('signing-key-ids','["cd98771f"]');
INSERT INTO "switches" VALUES('era','1798619486543309/e2d17c8869b55ef7');
INSERT INTO "switches" VALUES('postgresql-identity','{}');
INSERT INTO "switches" VALUES('sealed','yes');
INSERT INTO "switches" VALUES('config:names','["account ann:slack:u0ann","account ann:wecom:ann","account bob:slack:u0bob","account bob:wecom:bob","account cat:slack:u0cat","account cat:wecom:cat","account lina:wecom:lina","connector group","connector other","person ann","person bob","person cat","person lina","policy default","quorum e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69","role admin","role operator"]');
INSERT INTO "switches" VALUES('policies','{"default":"e6a85b3462c292983eb1c7bf17aa17667fe370aeec1d3185a10a7c365d056c69 None None"}');
CREATE TABLE windows (
	name TEXT NOT NULL, 
	times TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE work (
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	owner BIGINT, 
	attempts INTEGER NOT NULL, 
	wanted_at DOUBLE, 
	PRIMARY KEY (kind, subject)
);
INSERT INTO "work" VALUES('request','req_663d5bb964acc589dcb7e89888514','request',1.79870588663338923452e+09,NULL,0,NULL);
INSERT INTO "work" VALUES('operation','op_663d5bb97e209338f591e642c8f61_701f2e8d384a_undo','connector:other',1798619686.83014,NULL,0,NULL);
INSERT INTO "work" VALUES('lookup','op_663d5bb99de2397f8c753ea57431b_4391e6ad96d3','lookup',1.79870588689746356003e+09,NULL,0,NULL);
CREATE INDEX audit_by_run ON audit (run_id, seq);
CREATE INDEX cases_by_run ON cases (run_id);
CREATE INDEX cases_by_state ON cases (state, opened_at);
CREATE INDEX delegations_by_end ON delegations (ends_at);
CREATE INDEX deliveries_by_request ON deliveries (request_id);
CREATE INDEX failed_deliveries ON deliveries (request_id) WHERE state = 'failed';
CREATE INDEX operations_by_run ON operations (run_id);
CREATE INDEX pending_requests_by_policy ON requests (policy, id) WHERE state = 'pending';
CREATE UNIQUE INDEX requests_by_run ON requests (run_id, version);
CREATE INDEX live_runs ON runs (id) WHERE finished_at IS NULL;
CREATE INDEX unsuccessful_runs ON runs (id) WHERE outcome <> 'succeeded';
CREATE INDEX live_runs_by_caller ON runs (started_by) WHERE finished_at IS NULL;
CREATE INDEX live_runs_by_group ON runs (concurrency_key) WHERE concurrency_key IS NOT NULL AND finished_at IS NULL;
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_to_prune ON runs (finished_at, id) WHERE finished_at IS NOT NULL AND pruned_at IS NULL;
CREATE INDEX runs_by_workflow ON runs (workflow_id, id);
CREATE INDEX sessions_by_person ON sessions (person);
CREATE INDEX sign_in_trips_by_age ON sign_in_trips (began_at);
CREATE INDEX nonces_by_age ON nonces (used_at);
CREATE INDEX work_by_due_time ON work (due_at);
CREATE INDEX work_by_owner ON work (owner) WHERE owner IS NOT NULL;
CREATE INDEX runs_by_caller ON runs (started_by, id);
COMMIT;

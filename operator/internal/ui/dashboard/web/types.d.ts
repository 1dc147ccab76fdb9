// What the server sends and takes. entries.go and request.go define the same.

interface Viewer { user: string; cluster: string; namespaces?: string[]; seesClusterWindows: boolean }
interface Target { kind: string; namespace: string; name: string }
interface Span { start: string; end: string; intermittent?: boolean; unknown?: boolean }
interface CheckResult { name: string; state: string; message: string }
interface HistoryEvent { at: string; reason: string; message: string; warning?: boolean }

interface ContextEntry {
  namespace: string; name: string;
  phase: string; reason: string; current: string; target: string; pin: string; available?: string[]; wave: string; schedule: string;
  state: string; why?: string[]; version: string; refusals?: string[]; sleep?: string[]; next?: string; notes?: string[];
  asleep?: string; pinState?: string; failed?: boolean; halted?: string; maySleep?: boolean; results?: CheckResult[];
  actions?: { command: string; effect: string }[];
}

interface Wave {
  name: string; reached: boolean; total: number; updated: number; skipped?: number; failed?: number;
  needsApproval?: boolean; summary: string;
}
interface Rollout {
  version: string; title: string; channel: string; state: string; health: "good" | "pending" | "flawed" | "bad"; message: string;
  failures?: string[]; saidByWave: boolean; retriable: boolean; earlier?: boolean; waves?: Wave[];
}
interface ClassEntry {
  name: string; released: string; origin: string; signers?: string[]; rollouts?: Rollout[]; problems?: string[]; findings?: string[];
  holds?: { state: string; message: string }[]; shared?: string[]; checks?: string[];
}
interface MembersEntry { savings: string; refused: string }
interface Leftover extends Target { class: string; tenant: string; keptBecause: string }

interface PauseEntry extends Target {
  suspends: boolean; inSpec: boolean; reason: string; by: string; until?: string; ignored?: string; resumable: boolean;
}

interface ObjectSelector { kind: string; names?: string[]; selector?: object }
interface AppliesTo { contexts?: string[]; namespaces?: string[]; namespaceSelector?: object; clusters?: string[] }
interface WindowEntry extends Target {
  appliesTo?: AppliesTo; objects?: ObjectSelector[]; active: boolean; contexts: number; schedule: string; problems?: string[];
}

interface WindowSpec {
  kind: string; schedule?: string; duration?: string; timeZone?: string; start?: string; end?: string;
  description?: string; blocks?: string; manualSync?: boolean;
}
interface Lane extends WindowSpec {
  origin: { kind: string; name: string }; imposed?: boolean; clusterUnknown?: boolean; objects?: ObjectSelector[]; active: boolean; error?: string; spans?: Span[];
}
interface ScheduleEntry { stopped?: Span[]; frozen?: Span[]; paused?: Span[]; suspended?: Span[]; staysStopped?: Span[]; unknown?: Span[]; lanes?: Lane[] }

interface Notice { word: string; text: string }
interface Update { entries: Record<string, unknown>; broken?: string; unanswered?: Notice }
interface Preview { effects?: string[]; warnings?: string[]; caveat?: string; needsReplace?: boolean; of?: string }
interface Answer extends Preview {
  /** The change was refused, because it no longer does what the dialog said. */
  changed: boolean;
  notes?: string[]; occurrences?: { start?: string; end?: string }[]; spans?: Span[]; history?: HistoryEvent[]; logs?: { name: string; text: string }[];
  leftovers?: Leftover[];
}
type Change = [action: string, body: object, done: string];

type Child = Node | string | number | false | null | undefined | Child[];

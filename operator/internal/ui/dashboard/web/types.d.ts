// What the server sends and takes. entries.go and actions.go define the same.

interface Viewer { user: string; cluster: string; namespace: string; seesClusterWindows: boolean }
interface Target { kind: string; namespace: string; name: string }
interface Span { start: string; end: string; unknown?: boolean }

interface ContextEntry {
  namespace: string; name: string;
  phase: string; reason: string; current: string; target: string; pin: string; available?: string[]; wave: string; schedule: string;
  state: string; why?: string[]; version: string; next?: string; notes?: string[];
  actions?: { command: string; effect: string }[];
}

interface Wave {
  name: string; reached: boolean; total: number; updated: number; skipped?: number; failed?: number;
  needsApproval?: boolean; waitingFor?: string; namespaces?: string[];
}
interface Rollout { version: string; channel?: string; state: string; message?: string; waves?: Wave[] }
interface ClassEntry { name: string; released: string; rollouts?: Rollout[]; problems?: string[] }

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
  origin: { kind: string; name: string }; imposed?: boolean; objects?: ObjectSelector[]; active: boolean; error?: string; spans?: Span[];
}
interface ScheduleEntry { stopped?: Span[]; frozen?: Span[]; lanes?: Lane[] }

interface Update { entries: Record<string, unknown>; broken?: string }
interface Answer { warnings?: string[]; occurrences?: { start?: string; end?: string }[]; spans?: Span[] }

type Child = Node | string | number | false | null | undefined | Child[];

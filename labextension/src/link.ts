import type { ISessionContext } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';
import { PageConfig } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';
import { type JSONObject, PromiseDelegate, UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { pageCellsOf } from './cells';
import {
  type Actions,
  COMM,
  type Message,
  type Order,
  type PageCell,
  patched,
  type Question,
  type Reply,
  type State,
  type Undo,
  URGENT_REQUEST,
  VERSION,
} from './protocol';
import { noteConnection } from './tab';

export type Phase = 'no kernel' | 'connecting' | 'not loaded' | 'joining' | 'live';

export interface Notice {
  kind: 'waiting' | 'done' | 'error';
  text: string;
  undo?: Undo | null;
  /** The request that it is the reply to, as JSON. */
  request?: string;
}

type Given<A extends keyof Actions> = Parameters<Actions[A]>[0];
type Result<A extends keyof Actions> = ReturnType<Actions[A]>;

const PATIENCE_MS = 300;
const NOTICE_MS = 10_000;
const READS_THE_NOTEBOOK: (keyof Actions)[] = ['steps', 'pin', 'compact', 'stale', 'label'];
const AFTER_THE_TURN: (keyof Actions)[] = [
  'steps',
  'stale',
  'rename',
  'keepPrivate',
  'label',
  'shareKernel',
];

/** One notebook's copy of its kernel's state, kept through reloads, restarts and kernel changes. */
export class Link {
  readonly changed = new Signal<this, void>(this);
  readonly noticed = new Signal<this, Notice>(this);
  readonly ordered = new Signal<this, Order>(this);
  phase: Phase = 'connecting';
  state: State = {};
  notice: Notice | null = null;

  private revision = 0;
  private mustProbe = true;
  private wasPrompted = false;
  private answered = '';
  /** The list of cells that this kernel was last sent, as JSON. Empty if it may have another. */
  private sentCells = '';
  /** The user's requests that have had no reply yet, as JSON. */
  private readonly pending = new Set<string>();
  private readonly replies = new Map<string, PromiseDelegate<Reply>>();

  constructor(readonly panel: NotebookPanel) {
    const session = panel.sessionContext;
    session.kernelChanged.connect(this.onKernelChanged, this);
    session.statusChanged.connect(this.onStatus, this);
    session.connectionStatusChanged.connect(this.onConnection, this);
    session.iopubMessage.connect(this.onIOPub, this);
    panel.context.pathChanged.connect(this.onRenamed, this);
    panel.disposed.connect(() => Signal.clearData(this));
    void session.ready.then(() => this.kernel || this.reset());
    if (this.kernel) {
      this.onKernelChanged();
    }
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.panel.sessionContext.session?.kernel ?? null;
  }

  get isLoaded(): boolean {
    return this.phase === 'joining' || this.phase === 'live';
  }

  /** The kernel waits for an answer to a prompt that this page never received. */
  get hasLostPrompt(): boolean {
    return Boolean(this.state.activity?.typed) && !this.wasPrompted;
  }

  get question(): Question | undefined {
    const question = this.state.activity?.question;
    return question?.id === this.answered ? undefined : question;
  }

  /** None if it was not saved before a reload. */
  get questionCell(): Cell | undefined {
    const { widgets } = this.panel.content;
    const withId = (id?: string) => widgets.find((cell) => cell.model.id === id);
    return withId(this.question?.cell) ?? withId(this.state.activity?.cell);
  }

  answer(question: Question, option: string, text: string): void {
    this.answered = question.id;
    this.reply(question.id, { option, text });
    this.changed.emit();
  }

  /** To a kernel that is waiting in the middle of a cell. */
  reply(to: string, result: object): void {
    const value = JSON.stringify({ to, ...result });
    this.kernel?.sendInputReply(
      { status: 'ok', value },
      {} as KernelMessage.IHeader<'input_request'>,
    );
  }

  /** It is on its way when this returns, so it goes ahead of whatever is sent next. */
  async request<A extends keyof Actions>(
    action: A,
    given: Given<A>,
    isUrgent = false,
  ): Promise<Result<A>> {
    return (await this.exchange(action, given, isUrgent)).result as Result<A>;
  }

  private async exchange(action: keyof Actions, given: object, isUrgent: boolean): Promise<Reply> {
    const kernel = this.kernel;
    if (!kernel) {
      throw new Error('This notebook has no kernel. Choose one and try again.');
    }
    if (READS_THE_NOTEBOOK.includes(action)) {
      this.sendCells();
    }
    const data = { version: VERSION, request: UUID.uuid4(), action, arguments: given };
    if (isUrgent) {
      sendOnControl(kernel, data);
    }
    // An urgent request goes on the comm too, because a gateway may drop the other copy.
    const future = kernel.sendShellMessage(
      KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
        channel: 'shell',
        msgType: 'comm_msg',
        session: kernel.clientId,
        content: { comm_id: COMM, data: data as JSONObject },
      }),
    );
    if ('cells' in given) {
      this.sentCells = JSON.stringify(given.cells);
    }
    const answered = new PromiseDelegate<Reply>();
    this.replies.set(data.request, answered);
    // A restart cancels the future. While a cell awaits, the kernel answers but never ends it.
    const ended = future.done.catch(() => null).then(() => null);
    const reply = await Promise.race([answered.promise, ended]);
    this.replies.delete(data.request);
    future.dispose();
    if (!reply || reply.error) {
      this.forgetSentCells();
      throw new Error(reply?.error ?? 'The kernel went away before it answered. Try again.');
    }
    return reply;
  }

  /** Send the notebook's cells, unless this kernel already has them as they are. */
  sendCells(): void {
    const cells = pageCellsOf(this.panel);
    if (JSON.stringify(cells) !== this.sentCells) {
      this.request('cells', { cells }).catch((error) => this.complain(error));
    }
  }

  /** Send them so that they also reach a kernel that is in the middle of a turn. */
  sendCellsUrgently(): void {
    const cells = pageCellsOf(this.panel);
    this.request('cells', { cells }, true).catch((error) => this.complain(error));
  }

  forgetSentCells(): void {
    this.sentCells = '';
  }

  /** A request of the user's, who is told if it has to wait and how it ended. It goes once. */
  async act<A extends keyof Actions>(
    label: string,
    action: A,
    given: Given<A>,
  ): Promise<Result<A> | undefined> {
    const key = JSON.stringify([action, given]);
    // A row that was removed stays on screen for a moment after the reply.
    if (this.pending.has(key) || (this.notice?.undo && this.notice.request === key)) {
      return undefined;
    }
    this.pending.add(key);
    const isInTurn = Boolean(this.state.activity?.line);
    const isBusy = isInTurn || this.kernel?.status === 'busy';
    const text = isBusy ? `${label}: waiting for the kernel, which is busy.` : `${label}…`;
    const timer = setTimeout(() => this.tell({ kind: 'waiting', text }), PATIENCE_MS);
    try {
      const isUrgent = action === 'unshareKernel' || (isInTurn && !AFTER_THE_TURN.includes(action));
      const { result, undo } = await this.exchange(action, given, isUrgent);
      const told = typeof result === 'string' && result;
      this.tell(told ? { kind: 'done', text: told, undo, request: key } : null);
      return result as Result<A>;
    } catch (error) {
      this.tell({ kind: 'error', text: (error as Error).message });
      return undefined;
    } finally {
      clearTimeout(timer);
      this.pending.delete(key);
    }
  }

  tell(notice: Notice | null): void {
    this.notice = notice;
    this.changed.emit();
    if (notice) {
      this.noticed.emit(notice);
    }
    if (notice?.kind === 'done' && !notice.undo) {
      setTimeout(() => this.notice === notice && this.tell(null), NOTICE_MS);
    }
  }

  private complain(error: Error): void {
    if (this.isLoaded) {
      this.tell({ kind: 'error', text: error.message });
    }
  }

  private reset(phase: Phase = this.kernel ? 'connecting' : 'no kernel'): void {
    [this.phase, this.state, this.notice, this.wasPrompted] = [phase, {}, null, false];
    this.forgetSentCells();
    this.changed.emit();
  }

  private onKernelChanged(): void {
    this.reset();
    noteConnection(this.kernel?.clientId ?? 'none');
    this.kernel?.pendingInput.connect(this.onPrompt, this);
    void this.probe();
  }

  private onPrompt(_: unknown, isPending: boolean): void {
    this.wasPrompted ||= isPending;
    this.changed.emit();
  }

  private onStatus(_: ISessionContext, status: Kernel.Status): void {
    if (status === 'restarting' || status === 'autorestarting' || status === 'dead') {
      this.mustProbe = true;
      this.reset(status === 'dead' ? 'no kernel' : 'connecting');
    } else if (status === 'idle' && this.mustProbe) {
      void this.probe();
    }
  }

  private onConnection(_: ISessionContext, status: Kernel.ConnectionStatus): void {
    if (status === 'connected' && this.phase === 'live') {
      void this.probe(); // changes may have been missed
    }
  }

  /** Any kernel answers this, where a message to an unknown comm would fill its log. */
  private async probe(): Promise<void> {
    const kernel = this.kernel;
    this.mustProbe = false;
    const reply = await kernel?.requestCommInfo({ target_name: COMM }).catch(() => null);
    if (!reply || kernel !== this.kernel) {
      return;
    }
    if (reply.content.status === 'ok' && COMM in reply.content.comms) {
      await this.join();
    } else {
      this.reset('not loaded');
    }
  }

  private async join(): Promise<void> {
    this.phase = this.phase === 'live' ? 'live' : 'joining';
    this.changed.emit();
    await this.panel.context.ready;
    await this.request('join', this.whereabouts()).catch((error) => this.complain(error));
  }

  private onRenamed(): void {
    if (this.isLoaded) {
      void this.act('Rename the session', 'rename', this.whereabouts());
    }
  }

  private whereabouts(): { path: string; cells: PageCell[] } {
    return {
      path: `${PageConfig.getOption('serverRoot')}/${this.panel.context.localPath}`,
      cells: pageCellsOf(this.panel),
    };
  }

  private onIOPub(_: ISessionContext, received: KernelMessage.IMessage): void {
    if (!KernelMessage.isCommMsgMsg(received) || received.content.comm_id !== COMM) {
      return;
    }
    const message = received.content.data as unknown as Message;
    if (message.reply) {
      const answered = this.replies.get(message.reply.to);
      answered?.resolve(message.reply);
      if (!answered) {
        this.forgetSentCells(); // another page may have sent its own
      }
    } else if (message.order) {
      this.ordered.emit(message.order);
    } else if (message.loaded !== undefined) {
      this.reset(message.loaded ? 'joining' : 'not loaded');
      if (message.loaded) {
        void this.join();
      }
    } else if (message.version === VERSION && message.revision !== undefined) {
      this.take(message, message.revision);
    }
  }

  private take({ snapshot, patch, pulse }: Message, revision: number): void {
    const wasRunning = this.state.activity?.request;
    if (snapshot) {
      [this.phase, this.state] = ['live', snapshot];
    } else if (this.phase !== 'live') {
      // A patch means nothing without the state before it, and that has been asked for.
      [this.phase, this.state] = ['joining', pulse ?? this.state];
    } else if (revision !== this.revision + (patch ? 1 : 0)) {
      this.phase = 'joining';
      void this.join();
    } else if (patch) {
      this.state = patched(this.state, patch) as State;
      this.wasPrompted &&= Boolean(this.state.activity?.line || this.kernel?.hasPendingInput);
    }
    const request = this.state.activity?.request;
    if (request && request !== wasRunning && this.notice?.kind === 'error') {
      this.notice = null; // the user has moved on
    }
    this.revision = revision;
    this.changed.emit();
  }
}

function sendOnControl(kernel: Kernel.IKernelConnection, content: object): void {
  // JupyterLab's types list only the standard messages, but it sends any.
  const options = {
    channel: 'control',
    msgType: URGENT_REQUEST,
    session: kernel.clientId,
    content,
  };
  const message = KernelMessage.createMessage(
    options as KernelMessage.IOptions<KernelMessage.IDebugRequestMsg>,
  );
  kernel.sendControlMessage(message, true).done.catch(() => null);
}
